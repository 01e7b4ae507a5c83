/* A job is a process that runs for a limited time, and whose output is collected. */
#ifndef TARRY_PLATFORM_JOB_H
#define TARRY_PLATFORM_JOB_H

#include "base/buffer.h"
#include "base/kept_output.h"
#include "platform/poller.h"
#include "platform/process.h"

enum job_state {
    JOB_OVER,
    JOB_RUNNING,
    /* Its group has had SIGTERM, and gets SIGKILL next. */
    JOB_ENDING,
    /* It has exited, but a child of its own still holds its output. That may be a filter such as
     * tee with the last lines still to write, so the job waits a moment. */
    JOB_LINGERING,
};

/* A zeroed job is over. */
struct job {
    enum job_state state;
    struct process process;
    int64_t timeout_ms;
    int64_t state_ends_ms;
    bool had_second_timeout;
    bool timed_out;
    bool is_stopped; /* by job_stop() */
    int exit;
    struct buffer data; /* all of its standard output, with PROCESS_WITH_DATA */
    struct kept_output output;
};

/* Releases a prepared process, and takes it over. */
void job_start(struct job *job, const struct process *process, int64_t timeout_ms);

void job_watch(const struct job *job, struct poller *poller);
/* Reads its output, and signals it once its time is up. */
void job_supervise(struct job *job);
/* Call it for each child that has ended. It ignores those of other jobs. */
void job_take_exit(struct job *job, pid_t process, int status);
/* Returns the data so far, for the caller to free, and collects no more. */
struct buffer job_take_data(struct job *job);

/* If it has exited, it is over now, and does not wait for its children's output. */
void job_stop_lingering(struct job *job);
/* Asks it to end, as the timeout would. */
void job_stop(struct job *job);
/* Kills it, if it still runs, and discards its output. It is over when its exit has been taken. */
void job_kill(struct job *job);
/* The same, but it is over at once. */
void job_close(struct job *job);

#endif
