#include "schedule/scheduler.h"

#include "config/schedules.h"
#include "runtime/report.h"

#include <string.h>

/* Takes the one with that name out of the list. */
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

static bool has_same_rhythm(const struct schedule *old, const struct schedule *new)
{
    return old->every_ms == new->every_ms &&span_equals(bytes_of(old->at), bytes_of(new->at)) &&
           span_is(span_of(old->zone), new->zone);
}

void scheduler_configure(struct scheduler *scheduler, struct config *fresh)
{
    struct sampler *samplers = NULL;
    struct sampler **end = &samplers;
    for (const struct schedule *schedule = fresh->schedules; schedule; schedule = schedule->next) {
        struct sampler *sampler = *end = config_allocate(fresh, sizeof *sampler);
        const struct sampler *old = take_sampler(&scheduler->samplers, schedule->name);
        if (old)
            *sampler = *old;
        if (old && !has_same_rhythm(old->schedule, schedule))
            sampler->timetable.due_ms = 0;
        sampler->schedule = schedule;
        sampler->next = NULL;
        end = &sampler->next;
    }
    scheduler_close(scheduler);
    scheduler->samplers = samplers;
}

void scheduler_close(struct scheduler *scheduler)
{
    for (; scheduler->samplers; scheduler->samplers = scheduler->samplers->next)
        sensor_close(&scheduler->samplers->sensor);
}

void scheduler_take_exit(struct scheduler *scheduler, pid_t process, int status)
{
    for (struct sampler *sampler = scheduler->samplers; sampler; sampler = sampler->next)
        job_take_exit(&sampler->sensor.job, process, status);
}

static bool store(struct scheduler *scheduler, struct sampler *sampler,
                  const struct buffer *reading, struct error *error)
{
    /* That is how a program reports only a change. */
    if (!reading->size)
        return sampler->schedule->exec || FAIL(error, ERROR_BAD_DATA, "the file is empty");

    struct message_id id = message_make_id();
    struct message message = schedule_message(sampler->schedule);
    message.id = span_of(id.text);
    message.body = buffer_span(reading);
    message.accepted = timekeeper_now(scheduler->timekeeper);
    bool stored = (!reading->failed || FAIL_MEMORY(error)) &&
                  spool_accept(scheduler->spool, &message, error) &&
                  spool_commit(scheduler->spool, error);
    sampler->sent_count += stored;
    return stored;
}

/* Only the first failure in a row is logged, since its words may differ each time. */
static void conclude(struct scheduler *scheduler, struct sampler *sampler, struct buffer *reading,
                     struct error *error)
{
    bool failed = error->kind || !store(scheduler, sampler, reading, error);
    if (failed != (sampler->trouble.kind != 0))
        report("schedule %s: %s", sampler->schedule->name, failed ? error->text : "it works again");
    sampler->failed_count += failed;
    sampler->trouble = failed ? *error : (struct error){0};
    buffer_free(reading);
}

static void run(struct scheduler *scheduler, struct sampler *sampler)
{
    if (sensor_is_busy(&sampler->sensor)) {
        sampler->timetable.missed_count++;
    } else if (sampler->schedule->sends_status) {
        struct buffer status = {0};
        scheduler->describe_status(scheduler->context, &status);
        conclude(scheduler, sampler, &status, &(struct error){0});
    } else {
        sensor_start(&sampler->sensor, sampler->schedule);
    }
}

void scheduler_step(struct scheduler *scheduler)
{
    for (struct sampler *sampler = scheduler->samplers; sampler; sampler = sampler->next) {
        struct error error;
        if (sensor_finish(&sampler->sensor, scheduler->config->spool.max_message_bytes, &error))
            conclude(scheduler, sampler, &sampler->sensor.data, &error);
        if (timetable_take(&sampler->timetable, sampler->schedule,
                           timekeeper_now(scheduler->timekeeper)))
            run(scheduler, sampler);
    }
}

int64_t scheduler_watch(const struct scheduler *scheduler, struct poller *poller)
{
    int64_t wall_ms = INT64_MAX;
    for (const struct sampler *sampler = scheduler->samplers; sampler; sampler = sampler->next) {
        int64_t due_ms = sampler->timetable.due_ms;
        sensor_watch(&sampler->sensor, poller);
        if (sampler->schedule->every_ms)
            poller_wake_by(poller, due_ms);
        else if (due_ms && due_ms < wall_ms)
            wall_ms = due_ms;
    }
    return wall_ms;
}

bool scheduler_needs_clock(const struct scheduler *scheduler)
{
    for (const struct sampler *sampler = scheduler->samplers; sampler; sampler = sampler->next)
        if (!sampler->schedule->every_ms)
            return true;
    return false;
}
