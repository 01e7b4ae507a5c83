/* Starts commands when they are due, in the order of their due times and then of their arrival, and
 * supervises their handlers until they end. */
#ifndef TARRY_COMMANDS_RUNNER_H
#define TARRY_COMMANDS_RUNNER_H

#include "commands/command_receiver.h"
#include "commands/launcher.h"
#include "commands/lock_waiters.h"
#include "commands/results.h"
#include "platform/job.h"

/* When a command will next be due, as long as the inbox and the barrier do not change. */
struct next_start {
    uint64_t inbox_version; /* 0 if this has to be worked out again */
    struct barrier_limits limits;
    int64_t uptime_ms;
    int64_t wall_ms;
};

struct running_command {
    uint64_t serial;
    struct lock_claim claim;
    struct job job;
};

struct runner {
    struct command_context context;
    struct command_receiver *receiver;
    struct results *results;
    bool is_stopping;
    struct next_start next_start;
    struct backoff pause; /* while the inbox has no room */
    struct launcher launcher;
    struct lock_waiters waiters;
    uint64_t built_in_serial; /* of the built-in command that is under way, or 0 */
    size_t running_count;
    struct running_command running[CONFIG_MAX_CONCURRENCY];
};

void runner_open(struct runner *runner, struct command_context context,
                 struct command_receiver *receiver, struct results *results);
/* Asks the running handlers to end, and starts no others. */
void runner_stop(struct runner *runner);
/* Kills the handlers that still run. */
void runner_close(struct runner *runner);
bool runner_is_busy(const struct runner *runner);

void runner_take_exit(struct runner *runner, pid_t process, int status);
void runner_step(struct runner *runner);
void runner_watch(const struct runner *runner, struct poller *poller);

#endif
