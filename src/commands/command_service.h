/* All that the agent does with commands. The receiver takes them into the inbox, the runner starts
 * their handlers, and their results go to the spool. */
#ifndef TARRY_COMMANDS_COMMAND_SERVICE_H
#define TARRY_COMMANDS_COMMAND_SERVICE_H

#include "commands/runner.h"
#include "schedule/recurring.h"

struct command_service {
    struct command_context context;
    int64_t maintenance_due_ms;
    struct command_receiver receiver;
    struct results results;
    struct runner runner;
};

void command_service_open(struct command_service *service, struct command_context context,
                          struct spool *spool);
void command_service_close(struct command_service *service);

/* These return what the consumers of the command queue and of the cancel queue call. */
struct consumer_callbacks command_service_callbacks(struct command_service *service);
struct consumer_callbacks command_service_cancel_callbacks(struct command_service *service);
/* Returns what takes the due times of recurring commands. */
struct occurrence_sink command_service_occurrence_sink(struct command_service *service);
/* Asks the running handlers to end, and starts no others. */
void command_service_stop(struct command_service *service);
bool command_service_has_handlers_running(const struct command_service *service);
/* Whether commands are left with the broker because the inbox has no room. */
bool command_service_is_full(const struct command_service *service);

/* Call it for each child that has ended. */
void command_service_take_exit(struct command_service *service, pid_t process, int status);
/* Makes durable what has been delivered, so that the consumer may acknowledge it. */
void command_service_commit(struct command_service *service);
/* Runs commands and reports their results. Call it after the uplink has sent the acknowledgements
 * that command_service_commit() has allowed. */
void command_service_step(struct command_service *service);
/* Commits and compacts the inbox. Call it at the end of each turn of the loop. */
void command_service_end_turn(struct command_service *service);
void command_service_watch(const struct command_service *service, struct poller *poller);

#endif
