/* Runs the handler of one command at a time, with its timeout and its retries. */
#ifndef TARRY_COMMANDS_RUNNER_H
#define TARRY_COMMANDS_RUNNER_H

#include "link/delivery.h"
#include "platform/poller.h"
#include "spool/timekeeper.h"

#include <sys/types.h>

enum {
    RUNNER_REMEMBERED_IDS = 128,
};

enum runner_state {
    RUNNER_IDLE,
    RUNNER_RECEIVING,
    RUNNER_WAITING, /* for the next attempt */
    RUNNER_RUNNING,
    RUNNER_FINISHED,
};

struct command {
    char id[MESSAGE_MAX_NAME_BYTES + 1];
    char key[MESSAGE_MAX_NAME_BYTES + 1];
    char type[MESSAGE_MAX_NAME_BYTES + 1];
    const char *refusal;
    int64_t deadline_ms; /* -1 for none */
    int attempts;
    bool succeeded;

    int64_t due_ms; /* of the next attempt, or of the next signal to the one that runs */
    pid_t process;
    bool timed_out;
    size_t output_size;
    char output[200]; /* its start, for the log */
};

struct runner {
    const struct config *config;
    const struct timekeeper *timekeeper;
    enum runner_state state;
    bool is_stopping;
    int input;
    int output;
    struct command command;
    /* Hashes, so that a redelivery or a publisher's resend does not run twice. */
    uint64_t handled[RUNNER_REMEMBERED_IDS];
    size_t handled_count;
};

void runner_open(struct runner *runner, const struct config *config,
                 const struct timekeeper *timekeeper);
/* Kills a handler that is still running. */
void runner_close(struct runner *runner);
/* Asks a running handler to end, and starts no other. */
void runner_stop(struct runner *runner);

struct delivery_sink runner_sink(struct runner *runner);
bool runner_is_free(const struct runner *runner);
bool runner_awaits_clock(const struct runner *runner);

/* Returns true, once, when a command is over. `*succeeded` says how. */
bool runner_step(struct runner *runner, bool *succeeded);
void runner_watch(const struct runner *runner, struct poller *poller);

#endif
