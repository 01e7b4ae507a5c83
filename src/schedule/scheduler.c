#include "schedule/scheduler.h"

#include "config/schedules.h"
#include "runtime/report.h"

#include <stdio.h>
#include <string.h>

void scheduler_open(struct scheduler *scheduler, struct spool *spool,
                    const struct timekeeper *timekeeper, struct status_source status)
{
    *scheduler = (struct scheduler){.spool = spool, .timekeeper = timekeeper, .status = status};
}

uint64_t sampler_missed_count(const struct sampler *sampler)
{
    return sampler->timetable.missed_count + sampler->busy_count;
}

const struct error *sampler_trouble(const struct sampler *sampler)
{
    return trouble_log_current(&sampler->troubles);
}

int64_t sampler_next_run_ms(const struct sampler *sampler, struct instant now)
{
    int64_t due_ms = sampler->timetable.due_ms;
    if (!due_ms)
        return -1;
    int64_t now_ms = sampler->schedule->every_ms ? now.uptime_ms : now.wall_ms;
    return due_ms > now_ms ? due_ms - now_ms : 0;
}

const struct sampler *scheduler_samplers(const struct scheduler *scheduler)
{
    return scheduler->samplers;
}

/* Takes the sampler with that name out of the list. */
static struct sampler *take_sampler(struct sampler **list, const char *name)
{
    while (*list && strcmp((*list)->schedule->name, name) != 0)
        list = &(*list)->next;
    struct sampler *found = *list;
    if (found)
        *list = found->next;
    return found;
}

static struct span bytes_of(struct day_times times)
{
    return (struct span){(const char *)times.seconds, times.count * sizeof *times.seconds};
}

static bool has_same_times(const struct schedule *old, const struct schedule *new)
{
    return old->every_ms == new->every_ms &&span_equals(bytes_of(old->at), bytes_of(new->at)) &&
           span_is(span_of(old->zone), new->zone);
}

void scheduler_configure(struct scheduler *scheduler, struct config *config)
{
    struct sampler *samplers = NULL;
    struct sampler **end = &samplers;
    for (const struct schedule *schedule = config->schedules; schedule; schedule = schedule->next) {
        struct sampler *sampler = *end = config_allocate(config, sizeof *sampler);
        const struct sampler *old = take_sampler(&scheduler->samplers, schedule->name);
        if (old)
            *sampler = *old;
        if (old && !has_same_times(old->schedule, schedule))
            timetable_restart(&sampler->timetable);
        sampler->schedule = schedule;
        sampler->next = NULL;
        end = &sampler->next;
    }
    scheduler_close(scheduler);
    scheduler->samplers = samplers;
    scheduler->max_reading_bytes = config->spool.max_message_bytes;
}

void scheduler_close(struct scheduler *scheduler)
{
    for (; scheduler->samplers; scheduler->samplers = scheduler->samplers->next)
        sensor_close(&scheduler->samplers->sensor);
}

void scheduler_take_exit(struct scheduler *scheduler, pid_t process, int status)
{
    for (struct sampler *sampler = scheduler->samplers; sampler; sampler = sampler->next)
        sensor_take_exit(&sampler->sensor, process, status);
}

static bool store(struct scheduler *scheduler, struct sampler *sampler,
                  const struct buffer *reading, struct error *error)
{
    /* A program that prints nothing has nothing to report, such as no change. */
    if (!reading->size && sampler->schedule->exec)
        return true;
    if (!reading->size)
        return FAIL(error, ERROR_BAD_DATA, "the file is empty");
    if (reading->failed)
        return FAIL_MEMORY(error);

    struct message_id id = message_make_id();
    struct message message = schedule_message(sampler->schedule);
    message.id = span_of(id.text);
    message.body = buffer_span(reading);
    message.accepted = timekeeper_now(scheduler->timekeeper);
    spool_begin(scheduler->spool);
    bool is_added = spool_accept(scheduler->spool, &message, error);
    if (!spool_commit(scheduler->spool, error) || !is_added)
        return false;
    sampler->sent_count++;
    return true;
}

static void note_failure(struct sampler *sampler, const struct error *error)
{
    char subject[MESSAGE_MAX_NAME_BYTES + 16];
    snprintf(subject, sizeof subject, "schedule %s", sampler->schedule->name);
    trouble_log_add_first(&sampler->troubles, subject, error);
    sampler->failed_count++;
}

static void take_reading(struct scheduler *scheduler, struct sampler *sampler,
                         const struct buffer *reading)
{
    struct error error;
    if (!store(scheduler, sampler, reading, &error))
        note_failure(sampler, &error);
    else if (trouble_log_end(&sampler->troubles))
        report("schedule %s: it works again", sampler->schedule->name);
}

static void finish_run(struct scheduler *scheduler, struct sampler *sampler)
{
    struct buffer reading = {0};
    struct error error;
    enum sensor_result result =
        sensor_step(&sampler->sensor, scheduler->max_reading_bytes, &reading, &error);
    if (result == SENSOR_READ)
        take_reading(scheduler, sampler, &reading);
    else if (result == SENSOR_FAILED)
        note_failure(sampler, &error);
    buffer_free(&reading);
}

static void start_run(struct scheduler *scheduler, struct sampler *sampler)
{
    struct error error;
    if (sensor_is_busy(&sampler->sensor)) {
        sampler->busy_count++;
    } else if (sampler->schedule->sends_status) {
        struct buffer status = {0};
        scheduler->status.describe(scheduler->status.context, &status);
        take_reading(scheduler, sampler, &status);
        buffer_free(&status);
    } else if (!sensor_start(&sampler->sensor, sampler->schedule, &error)) {
        note_failure(sampler, &error);
    }
}

void scheduler_step(struct scheduler *scheduler)
{
    for (struct sampler *sampler = scheduler->samplers; sampler; sampler = sampler->next) {
        bool is_due = timetable_take(&sampler->timetable, sampler->schedule,
                                     timekeeper_now(scheduler->timekeeper));
        if (is_due)
            sensor_hurry(&sampler->sensor);
        finish_run(scheduler, sampler);
        if (is_due)
            start_run(scheduler, sampler);
    }
}

void scheduler_watch(const struct scheduler *scheduler, struct poller *poller)
{
    for (const struct sampler *sampler = scheduler->samplers; sampler; sampler = sampler->next) {
        int64_t due_ms = sampler->timetable.due_ms;
        sensor_watch(&sampler->sensor, poller);
        if (sampler->schedule->every_ms)
            poller_wake_by(poller, due_ms);
        else if (due_ms)
            poller_wake_by_wall(poller, due_ms);
    }
}

bool scheduler_needs_clock(const struct scheduler *scheduler)
{
    for (const struct sampler *sampler = scheduler->samplers; sampler; sampler = sampler->next)
        if (!sampler->schedule->every_ms)
            return true;
    return false;
}
