#include "platform/job.h"

#include "platform/clock.h"
#include "platform/file.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    KILL_AFTER_MS = 1000,
    /* One that floods its output gets this much of each turn. */
    OUTPUT_READS_IN_A_TURN = 16,
    EXCERPT_BYTES = 200,
};

void job_start(struct job *job, const struct program *program, int64_t timeout_ms, int *data)
{
    *job = (struct job){
        .output_fd = -1,
        .signal_due_ms = clock_uptime_ms() + timeout_ms,
        .exit = JOB_NO_EXIT,
    };
    pid_t process = process_start(program, &job->output_fd, data);
    if (process > 0) {
        job->process = process;
        return;
    }
    file_close(&job->output_fd);
    job->output_size = (size_t)snprintf(job->output, sizeof job->output,
                                        "cannot start a process: %s", strerror(errno));
}

void job_watch(const struct job *job, struct poller *poller)
{
    poller_watch(poller, job->output_fd, POLLIN);
    if (job->process)
        poller_wake_by(poller, job->signal_due_ms);
}

static void read_output(struct job *job)
{
    struct buffer chunk = {0};
    for (int reads = 0; job->output_fd >= 0 && reads < OUTPUT_READS_IN_A_TURN; reads++) {
        buffer_clear(&chunk);
        ssize_t got = file_read_some(job->output_fd, 4096, &chunk);
        if (got <= 0) {
            if (got == 0 || errno != EAGAIN)
                file_close(&job->output_fd);
            break;
        }
        struct span kept = span_at_most(buffer_span(&chunk), sizeof job->output - job->output_size);
        memcpy(job->output + job->output_size, kept.data, kept.size);
        job->output_size += kept.size;
    }
    buffer_free(&chunk);
}

static bool was_asked_to_end(const struct job *job)
{
    return job->timed_out || job->is_stopped;
}

static void signal_next(struct job *job)
{
    process_signal_group(job->process, was_asked_to_end(job) ? SIGKILL : SIGTERM);
    job->signal_due_ms = clock_uptime_ms() + KILL_AFTER_MS;
}

void job_supervise(struct job *job)
{
    read_output(job);
    if (job->process && clock_uptime_ms() >= job->signal_due_ms) {
        signal_next(job);
        job->timed_out = !job->is_stopped;
    }
}

void job_take_exit(struct job *job, pid_t process, int status)
{
    if (job->process != process)
        return;
    read_output(job);
    file_close(&job->output_fd);
    if (was_asked_to_end(job))
        process_signal_group(job->process, SIGKILL);
    job->process = 0;
    job->exit = status;
}

struct span job_excerpt(const struct job *job)
{
    struct span output = span_at_most((struct span){job->output, job->output_size}, EXCERPT_BYTES);
    if (output.size && output.data[output.size - 1] == '\n')
        output.size--;
    return output;
}

void job_stop(struct job *job)
{
    if (!job->process || was_asked_to_end(job))
        return;
    signal_next(job);
    job->is_stopped = true;
}

void job_close(struct job *job)
{
    if (job->process)
        process_signal_group(job->process, SIGKILL);
    file_close(&job->output_fd);
}
