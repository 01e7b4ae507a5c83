/* One attempt: a handler's process, its timeout, and the start of its output. */
#ifndef TARRY_COMMANDS_JOB_H
#define TARRY_COMMANDS_JOB_H

#include "config/config.h"
#include "inbox/command.h"
#include "platform/poller.h"

#include <sys/types.h>

enum {
    JOB_OUTPUT_BYTES = 1024,
};

struct job {
    uint64_t serial;
    pid_t process; /* 0 once it has ended */
    int output_fd;
    int64_t signal_due_ms;
    bool timed_out;
    bool is_stopped; /* with the agent */
    int exit;
    size_t output_size;
    char output[JOB_OUTPUT_BYTES];
};

/* If no process can be made, the job has ended at once, and its output says why. */
void job_start(struct job *job, const struct handler *handler, const struct command *command);
/* A handler that nobody waits for. Sets errno. */
bool job_detach(const struct handler *handler, const struct command *command);

void job_watch(const struct job *job, struct poller *poller);
/* Reads its output, and signals it once its time is up. */
void job_supervise(struct job *job);
void job_take_exit(struct job *job, int status);
/* Asks it to end, as the timeout would. */
void job_stop(struct job *job);
/* Kills it, if it still runs. */
void job_close(struct job *job);

#endif
