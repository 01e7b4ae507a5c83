#include "schedule/sensor.h"

#include "config/schedules.h"
#include "platform/clock.h"

#include <string.h>

enum {
    /* All fields are in RAM at once. No attribute in sysfs is longer than this. */
    MAX_FIELD_BYTES = 4096,
    /* A field that has taken less is only slow, as 1-Wire is, and the reading waits for it. */
    HANGS_AFTER_MS = 1000,
};

void sensor_open(struct sensor *sensor, struct config *config, const struct schedule *schedule,
                 struct reader_pool *pool)
{
    size_t read_count = schedule_field(schedule, 0).path ? schedule_value_count(schedule) : 0;
    *sensor = (struct sensor){
        .pool = pool,
        .read_count = read_count,
        .reads = config_allocate(config, read_count * sizeof *sensor->reads),
    };
}

void sensor_move(struct sensor *sensor, struct config *config)
{
    size_t size = sensor->read_count * sizeof *sensor->reads;
    sensor->reads = memcpy(config_allocate(config, size), sensor->reads, size);
}

void sensor_close(struct sensor *sensor)
{
    sensor->is_wanted = false;
    job_kill(&sensor->job);
    for (size_t i = 0; i < sensor->read_count; i++)
        file_read_close(&sensor->reads[i], sensor->pool);
}

static size_t count_reads(const struct sensor *sensor, enum read_state state)
{
    size_t count = 0;
    for (size_t i = 0; i < sensor->read_count; i++)
        if (sensor->reads[i].state == state)
            count++;
    return count;
}

bool sensor_is_busy(const struct sensor *sensor)
{
    return sensor->is_wanted || sensor->job.state != JOB_OVER ||
           (sensor->read_count && !count_reads(sensor, READ_IDLE));
}

bool sensor_is_active(const struct sensor *sensor)
{
    return sensor_is_busy(sensor) || count_reads(sensor, READ_IDLE) < sensor->read_count;
}

static bool start_program(struct sensor *sensor, const struct schedule *schedule,
                          struct error *error)
{
    const struct program program = {.arguments = schedule->exec, .mode = PROCESS_WITH_DATA};
    struct process process;
    if (!process_prepare(&process, &program))
        return FAIL_ERRNO(error, ERROR_SYSTEM, "cannot start a process");
    job_start(&sensor->job, &process, schedule->timeout_ms);
    return true;
}

bool sensor_start(struct sensor *sensor, const struct schedule *schedule, struct error *error)
{
    if (schedule->exec && !start_program(sensor, schedule, error))
        return false;
    for (size_t i = 0; i < sensor->read_count; i++)
        file_read_queue(&sensor->reads[i]);
    /* A stream has a reader of its own, and a limit of its own. */
    if (TARRY_WITH_STREAMS && schedule->stream)
        sensor_serve(sensor, schedule, 0);
    sensor->is_wanted = true;
    return true;
}

bool sensor_needs_reader(const struct sensor *sensor)
{
    return count_reads(sensor, READ_QUEUED) > 0;
}

void sensor_serve(struct sensor *sensor, const struct schedule *schedule, int64_t limit_bytes)
{
    const struct read_request request = {
        .limit_bytes = schedule->field_count ? MAX_FIELD_BYTES : limit_bytes,
        .is_stream = schedule->stream != NULL,
        .baud = schedule->baud,
        .timeout_ms = schedule->timeout_ms,
    };
    size_t index = 0;
    while (sensor->reads[index].state != READ_QUEUED)
        index++;
    file_read_start(&sensor->reads[index], sensor->pool, request,
                    schedule_field(schedule, index).path);
    sensor->served_ms = clock_uptime_ms();
}

static bool has_outcome(const struct sensor *sensor, enum read_outcome outcome)
{
    for (size_t i = 0; i < sensor->read_count; i++)
        if (sensor->reads[i].outcome == outcome)
            return true;
    return false;
}

void sensor_watch(const struct sensor *sensor, struct poller *poller)
{
    job_watch(&sensor->job, poller);
    for (size_t i = 0; i < sensor->read_count; i++)
        file_read_watch(&sensor->reads[i], poller);
    if (sensor_needs_reader(sensor))
        poller_wake_by(poller, reader_pool_ready_ms(sensor->pool));
    /* The last of its reads has failed to start. */
    if (sensor->is_wanted && sensor->read_count && !has_outcome(sensor, READ_PENDING))
        poller_wake_by(poller, 0);
}

void sensor_take_exit(struct sensor *sensor, pid_t process, int status)
{
    job_take_exit(&sensor->job, process, status);
    for (size_t i = 0; i < sensor->read_count; i++)
        file_read_take_exit(&sensor->reads[i], sensor->pool, process);
}

static bool has_too_much(const struct buffer *data, int64_t limit_bytes)
{
    return data->failed || data->size > (uint64_t)limit_bytes;
}

static bool step_program(struct job *job, int64_t limit_bytes, bool is_next_due)
{
    if (is_next_due)
        job_stop_lingering(job);
    job_supervise(job);
    return job->state == JOB_OVER || job->timed_out || has_too_much(&job->data, limit_bytes);
}

static bool step_reads(struct sensor *sensor, bool is_next_due)
{
    for (size_t i = 0; i < sensor->read_count; i++)
        file_read_supervise(&sensor->reads[i], sensor->pool);
    if (TARRY_WITH_FORMATS && is_next_due && has_outcome(sensor, READ_SUCCEEDED) &&
        !sensor_needs_reader(sensor) && clock_uptime_ms() - sensor->served_ms >= HANGS_AFTER_MS) {
        for (size_t i = 0; i < sensor->read_count; i++)
            if (sensor->reads[i].outcome == READ_PENDING)
                file_read_fail(&sensor->reads[i], "it was not read before the next run");
    }
    return !has_outcome(sensor, READ_PENDING);
}

bool sensor_step(struct sensor *sensor, int64_t limit_bytes, bool is_next_due)
{
    bool is_complete = sensor->read_count ? step_reads(sensor, is_next_due)
                                          : step_program(&sensor->job, limit_bytes, is_next_due);
    return is_complete && sensor->is_wanted;
}

static bool check_size(const struct buffer *data, int64_t limit_bytes, struct error *error)
{
    if (has_too_much(data, limit_bytes))
        return FAIL(error, ERROR_BAD_DATA, "the reading is larger than max_message");
    return true;
}

static bool check_program(const struct job *job, const bool *success, int64_t limit_bytes,
                          struct error *error)
{
    if (job->timed_out)
        return FAIL(error, ERROR_IO, "it timed out");
    if (!check_size(&job->data, limit_bytes, error))
        return false;
    if (success ? success[job->exit] : job->exit == 0)
        return true;
    struct span output = kept_output_excerpt(&job->output);
    error_set(error, ERROR_IO, "%.*s", SPAN_ARGS(output));
    if (!output.size || job->exit != PROCESS_CANNOT_RUN)
        error_prefix(error, "exit status %d", job->exit);
    return false;
}

bool sensor_value(const struct sensor *sensor, const struct schedule *schedule, size_t index,
                  int64_t limit_bytes, struct span *value, struct error *error)
{
    if (!sensor->read_count) {
        *value = buffer_span(&sensor->job.data);
        return check_program(&sensor->job, schedule->success, limit_bytes, error);
    }
    const struct file_read *read = &sensor->reads[index];
    *value = buffer_span(&read->result);
    if (read->outcome == READ_FAILED)
        return FAIL(error, ERROR_IO, "%.*s", SPAN_ARGS(*value));
    if (!value->size)
        return FAIL(error, ERROR_BAD_DATA, "the file is empty");
    if (schedule->field_count && value->size > MAX_FIELD_BYTES)
        return FAIL(error, ERROR_BAD_DATA, "it is longer than %d bytes", MAX_FIELD_BYTES);
    return check_size(&read->result, limit_bytes, error);
}

void sensor_finish(struct sensor *sensor)
{
    job_stop(&sensor->job);
    struct buffer data = job_take_data(&sensor->job);
    buffer_free(&data);
    for (size_t i = 0; i < sensor->read_count; i++)
        file_read_clear(&sensor->reads[i]);
    sensor->is_wanted = false;
}
