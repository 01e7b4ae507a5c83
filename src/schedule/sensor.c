#include "schedule/sensor.h"

#include "platform/file.h"

#include <errno.h>

enum {
    READ_BYTES = 4096,
    READS_IN_A_TURN = 16,
};

bool sensor_is_busy(const struct sensor *sensor)
{
    return sensor->is_wanted || sensor->job.process;
}

void sensor_start(struct sensor *sensor, const struct schedule *schedule)
{
    const struct program program = {.arguments = schedule->exec, .file = schedule->file};
    sensor->is_wanted = true;
    sensor->data_fd = -1;
    job_start(&sensor->job, &program, schedule->timeout_ms, &sensor->data_fd);
}

void sensor_watch(const struct sensor *sensor, struct poller *poller)
{
    if (sensor->job.process)
        job_watch(&sensor->job, poller);
    if (sensor->is_wanted)
        poller_watch(poller, sensor->data_fd, POLLIN);
    if (sensor->is_wanted && !sensor->job.process)
        poller_wake_by(poller, 0);
}

/* Tells whether more may be waiting. */
static bool read_data(struct sensor *sensor)
{
    for (int reads = 0; sensor->data_fd >= 0; reads++) {
        if (reads == READS_IN_A_TURN)
            return true;
        ssize_t got = file_read_some(sensor->data_fd, READ_BYTES, &sensor->data);
        if (got < 0 && errno == EAGAIN)
            break;
        if (got <= 0)
            file_close(&sensor->data_fd);
    }
    return false;
}

static void explain_exit(const struct job *job, struct error *error)
{
    struct span output = job_excerpt(job);
    error_set(error, ERROR_IO, "%.*s", SPAN_ARGS(output));
    if (!output.size || (job->exit != PROCESS_CANNOT_RUN && job->exit != JOB_NO_EXIT))
        error_prefix(error, "exit status %d", job->exit);
}

void sensor_take_exit(struct sensor *sensor, pid_t process, int status)
{
    job_take_exit(&sensor->job, process, status);
}

static enum sensor_result judge(const struct sensor *sensor, bool has_more, int64_t limit_bytes,
                                struct error *error)
{
    const struct job *job = &sensor->job;
    if (job->timed_out) {
        error_set(error, ERROR_IO, "it timed out");
        return SENSOR_FAILED;
    }
    if (sensor->data.failed || sensor->data.size > (uint64_t)limit_bytes) {
        error_set(error, ERROR_BAD_DATA, "the reading is larger than max_message");
        return SENSOR_FAILED;
    }
    if (job->process || has_more)
        return SENSOR_NO_NEWS;
    if (job->exit) {
        explain_exit(job, error);
        return SENSOR_FAILED;
    }
    return SENSOR_READ;
}

enum sensor_result sensor_step(struct sensor *sensor, int64_t limit_bytes, struct buffer *reading,
                               struct error *error)
{
    if (sensor->job.process)
        job_supervise(&sensor->job);
    if (!sensor->is_wanted)
        return SENSOR_NO_NEWS;
    bool has_more = read_data(sensor);
    enum sensor_result result = judge(sensor, has_more, limit_bytes, error);
    if (result == SENSOR_NO_NEWS)
        return result;
    job_stop(&sensor->job);
    file_close(&sensor->data_fd);
    sensor->is_wanted = false;
    *reading = sensor->data;
    sensor->data = (struct buffer){0};
    return result;
}

void sensor_close(struct sensor *sensor)
{
    if (sensor->job.process)
        job_close(&sensor->job);
    if (sensor->is_wanted)
        file_close(&sensor->data_fd);
    buffer_free(&sensor->data);
}
