/* A job is a process that runs for a limited time. The start of its output is kept. */
#ifndef TARRY_PLATFORM_JOB_H
#define TARRY_PLATFORM_JOB_H

#include "platform/poller.h"
#include "platform/process.h"

enum {
    JOB_OUTPUT_BYTES = 1024,
    JOB_NO_EXIT = -1,
};

struct job {
    pid_t process; /* 0 once it has ended */
    int output_fd;
    int64_t signal_due_ms;
    bool timed_out;
    bool is_stopped; /* by job_stop() */
    int exit;
    size_t output_size;
    char output[JOB_OUTPUT_BYTES];
};

/* If no process can be made, the job has ended at once, and its output says why. `data` is as for
 * process_start(). */
void job_start(struct job *job, const struct program *program, int64_t timeout_ms, int *data);

void job_watch(const struct job *job, struct poller *poller);
/* Reads its output, and signals it once its time is up. */
void job_supervise(struct job *job);
/* Call it for each child that has ended. It ignores those of other jobs. */
void job_take_exit(struct job *job, pid_t process, int status);
/* Returns the start of its output, for a line of the log. */
struct span job_excerpt(const struct job *job);
/* Asks it to end, as the timeout would. */
void job_stop(struct job *job);
/* Kills it, if it still runs. */
void job_close(struct job *job);

#endif
