#include "schedule/sensor.h"

bool sensor_is_busy(const struct sensor *sensor)
{
    return sensor->is_wanted || sensor->job.state != JOB_OVER;
}

bool sensor_start(struct sensor *sensor, const struct schedule *schedule, struct error *error)
{
    const struct program program = {
        .arguments = schedule->exec,
        .file = schedule->file,
        .mode = PROCESS_WITH_DATA,
    };
    struct process process;
    if (!process_prepare(&process, &program))
        return FAIL_ERRNO(error, ERROR_SYSTEM, "cannot start a process");
    job_start(&sensor->job, &process, schedule->timeout_ms);
    sensor->is_wanted = true;
    return true;
}

void sensor_watch(const struct sensor *sensor, struct poller *poller)
{
    job_watch(&sensor->job, poller);
}

static void explain_exit(const struct job *job, struct error *error)
{
    struct span output = kept_output_excerpt(&job->output);
    error_set(error, ERROR_IO, "%.*s", SPAN_ARGS(output));
    if (!output.size || job->exit != PROCESS_CANNOT_RUN)
        error_prefix(error, "exit status %d", job->exit);
}

void sensor_take_exit(struct sensor *sensor, pid_t process, int status)
{
    job_take_exit(&sensor->job, process, status);
}

void sensor_hurry(struct sensor *sensor)
{
    job_stop_lingering(&sensor->job);
}

static enum sensor_result judge(const struct job *job, int64_t limit_bytes, struct error *error)
{
    if (job->timed_out) {
        error_set(error, ERROR_IO, "it timed out");
        return SENSOR_FAILED;
    }
    if (job->data.failed || job->data.size > (uint64_t)limit_bytes) {
        error_set(error, ERROR_BAD_DATA, "the reading is larger than max_message");
        return SENSOR_FAILED;
    }
    if (job->state != JOB_OVER)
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
    job_supervise(&sensor->job);
    if (!sensor->is_wanted)
        return SENSOR_NO_NEWS;
    enum sensor_result result = judge(&sensor->job, limit_bytes, error);
    if (result == SENSOR_NO_NEWS)
        return result;
    job_stop(&sensor->job);
    sensor->is_wanted = false;
    *reading = job_take_data(&sensor->job);
    return result;
}

void sensor_close(struct sensor *sensor)
{
    job_close(&sensor->job);
}
