#include "platform/job.h"

#include "platform/clock.h"
#include "platform/file.h"

#include <signal.h>
#include <unistd.h>

enum {
    KILL_AFTER_MS = 1000,
    LINGER_MS = 500,
    /* If the agent comes to a timeout this late, something has held it up. */
    HELD_UP_MS = 250,
    /* No pipe holds less, so a job with less waiting there has not been blocked. */
    READ_BYTES = 4096,
    /* One that floods its output gets this much of each turn. It empties a pipe. */
    READS_IN_A_TURN = 16,
};

static void enter(struct job *job, enum job_state state, int64_t duration_ms)
{
    job->state = state;
    job->state_ends_ms = clock_uptime_ms() + duration_ms;
}

static bool has_process(const struct job *job)
{
    return job->state == JOB_RUNNING || job->state == JOB_ENDING;
}

void job_start(struct job *job, const struct process *process, int64_t timeout_ms)
{
    *job = (struct job){.process = *process, .timeout_ms = timeout_ms};
    process_release(&job->process);
    enter(job, JOB_RUNNING, timeout_ms);
}

void job_watch(const struct job *job, struct poller *poller)
{
    if (job->state == JOB_OVER)
        return;
    poller_watch(poller, job->process.output_fd, POLLIN);
    poller_watch(poller, job->process.data_fd, POLLIN);
    poller_wake_by(poller, job->state_ends_ms);
}

/* Returns how much it has read. It closes the pipe at its end. */
static size_t read_pipe(struct job *job, int *fd)
{
    size_t total = 0;
    for (int reads = 0; *fd >= 0 && reads < READS_IN_A_TURN; reads++) {
        char chunk[READ_BYTES];
        ssize_t got = read(*fd, chunk, sizeof chunk);
        if (got <= 0) {
            if (got == 0 || errno != EAGAIN)
                file_close(fd);
            break;
        }
        const struct span bytes = {chunk, (size_t)got};
        if (fd == &job->process.data_fd)
            buffer_add(&job->data, bytes);
        else
            kept_output_add(&job->output, bytes);
        total += bytes.size;
    }
    return total;
}

static size_t read_pipes(struct job *job)
{
    return read_pipe(job, &job->process.output_fd) + read_pipe(job, &job->process.data_fd);
}

static bool has_open_pipe(const struct job *job)
{
    return job->process.output_fd >= 0 || job->process.data_fd >= 0;
}

static void finish(struct job *job)
{
    /* A full pipe takes one round, and its end shows in the next. */
    if (read_pipes(job))
        read_pipes(job);
    process_leave_reader(&job->process.output_fd);
    process_leave_reader(&job->process.data_fd);
    kept_output_finish(&job->output);
    job->state = JOB_OVER;
}

void job_take_exit(struct job *job, pid_t process, int status)
{
    if (!has_process(job) || job->process.id != process)
        return;
    job->exit = status;
    if (job->state == JOB_ENDING) {
        process_signal_group(process, SIGKILL);
        finish(job);
    } else {
        enter(job, JOB_LINGERING, LINGER_MS);
    }
}

/* The agent may have been held up since it last looked for signals. A job that has exited in that
 * time is neither late nor interrupted. */
static void look_for_exit(struct job *job)
{
    int status;
    if (has_process(job) && process_reap_one(job->process.id, &status))
        job_take_exit(job, job->process.id, status);
}

static void ask_to_end(struct job *job)
{
    process_signal_group(job->process.id, SIGTERM);
    enter(job, JOB_ENDING, KILL_AFTER_MS);
}

static void time_out(struct job *job, size_t waiting_bytes)
{
    /* It may have spent its time blocked on a pipe that the agent was not reading. */
    bool was_held_up = clock_uptime_ms() - job->state_ends_ms >= HELD_UP_MS;
    if (was_held_up && waiting_bytes >= READ_BYTES && !job->had_second_timeout) {
        job->had_second_timeout = true;
        enter(job, JOB_RUNNING, job->timeout_ms);
        return;
    }
    job->timed_out = true;
    ask_to_end(job);
}

void job_supervise(struct job *job)
{
    look_for_exit(job);
    if (job->state == JOB_OVER)
        return;
    size_t waiting_bytes = read_pipes(job);
    bool is_time_up = clock_uptime_ms() >= job->state_ends_ms;
    if (job->state == JOB_LINGERING && (is_time_up || !has_open_pipe(job))) {
        finish(job);
    } else if (job->state == JOB_RUNNING && is_time_up) {
        time_out(job, waiting_bytes);
    } else if (job->state == JOB_ENDING && is_time_up) {
        process_signal_group(job->process.id, SIGKILL);
        enter(job, JOB_ENDING, KILL_AFTER_MS);
    }
}

struct buffer job_take_data(struct job *job)
{
    struct buffer data = job->data;
    job->data = (struct buffer){0};
    if (job->state != JOB_OVER)
        file_close(&job->process.data_fd);
    return data;
}

void job_stop_lingering(struct job *job)
{
    look_for_exit(job);
    if (job->state == JOB_LINGERING)
        finish(job);
}

void job_stop(struct job *job)
{
    job_stop_lingering(job);
    if (job->state != JOB_RUNNING)
        return;
    job->is_stopped = true;
    ask_to_end(job);
}

void job_kill(struct job *job)
{
    job_stop_lingering(job);
    if (has_process(job)) {
        process_signal_group(job->process.id, SIGKILL);
        file_close(&job->process.output_fd);
        file_close(&job->process.data_fd);
        enter(job, JOB_ENDING, KILL_AFTER_MS);
    }
    buffer_free(&job->data);
}

void job_close(struct job *job)
{
    job_kill(job);
    job->state = JOB_OVER;
}
