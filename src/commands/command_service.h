/* All that the agent does with commands: the link feeds the inbox, handlers run, and results go to
 * the spool. */
#ifndef TARRY_COMMANDS_COMMAND_SERVICE_H
#define TARRY_COMMANDS_COMMAND_SERVICE_H

#include "commands/runner.h"

struct command_service {
    struct inbox inbox;
    struct command_receiver receiver;
    struct results results;
    struct runner runner;
};

/* Call command_service_close() whatever the result. */
bool command_service_open(struct command_service *desk, int folder, const struct config *config,
                          struct spool *spool, const struct timekeeper *timekeeper,
                          struct error *error);
void command_service_close(struct command_service *desk);

/* After the link has written the acknowledgements that command_receiver_settle() has given it. */
void command_service_step(struct command_service *desk);
/* Settles and tidies, before the loop sleeps. Returns the wall time at which a held command is due,
 * or INT64_MAX. */
int64_t command_service_watch(struct command_service *desk, struct poller *poller);

#endif
