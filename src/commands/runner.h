/* Starts commands when they are due, by due time and then by arrival, and sees their handlers to
 * the end. */
#ifndef TARRY_COMMANDS_RUNNER_H
#define TARRY_COMMANDS_RUNNER_H

#include "commands/command_receiver.h"
#include "commands/results.h"
#include "platform/job.h"

/* When a command will next be due, as long as nothing else changes. */
struct forecast {
    uint64_t version;
    struct gate gate;
    int64_t uptime_ms;
    int64_t wall_ms;
};

struct runner {
    struct inbox *inbox;
    struct command_receiver *receiver;
    struct results *results;

    bool is_stopping;
    struct forecast forecast;
    struct backoff pause; /* while the inbox has no room */
    size_t job_count;
    struct job jobs[CONFIG_MAX_CONCURRENCY];
};

void runner_open(struct runner *runner, struct inbox *inbox, struct command_receiver *receiver,
                 struct results *results);
/* Asks the handlers that run to end, and starts no other. */
void runner_stop(struct runner *runner);
/* Kills those that still run. */
void runner_close(struct runner *runner);

void runner_take_exit(struct runner *runner, pid_t process, int status);
void runner_step(struct runner *runner);
/* Returns the wall time at which a held command is due, or INT64_MAX. */
int64_t runner_watch(const struct runner *runner, struct poller *poller);

#endif
