/* All that the agent does with commands: the link feeds the inbox, handlers run, and results go to
 * the spool. */
#ifndef TARRY_COMMANDS_DESK_H
#define TARRY_COMMANDS_DESK_H

#include "commands/runner.h"

struct desk {
    struct inbox inbox;
    struct reception reception;
    struct results results;
    struct runner runner;
};

/* Call desk_close() whatever the result. */
bool desk_open(struct desk *desk, int folder, const struct config *config, struct spool *spool,
               const struct timekeeper *timekeeper, struct error *error);
void desk_close(struct desk *desk);

/* After the link has written the acknowledgements that reception_settle() has given it. */
void desk_step(struct desk *desk);
/* Settles and tidies, before the loop sleeps. Returns the wall time at which a held command is due,
 * or INT64_MAX. */
int64_t desk_watch(struct desk *desk, struct poller *poller);

#endif
