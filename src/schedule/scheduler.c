#include "schedule/scheduler.h"

#include <string.h>

void scheduler_open(struct scheduler *scheduler, const struct sampler_services *services,
                    int folder)
{
    *scheduler = (struct scheduler){.services = *services};
    if (TARRY_WITH_SCHEDULES)
        saved_times_load(&scheduler->saved_times, folder);
}

const struct sampler *scheduler_samplers(const struct scheduler *scheduler)
{
    return TARRY_WITH_SCHEDULES ? scheduler->samplers : NULL;
}

static struct sampler *find_sampler(struct sampler *list, const char *name)
{
    while (list && !(list->schedule && strcmp(list->schedule->name, name) == 0))
        list = list->next;
    return list;
}

/* Closes the samplers of a list, and keeps those whose processes are not gone yet. */
static void close_samplers(struct scheduler *scheduler, struct sampler *list, struct config *config)
{
    for (; list; list = list->next) {
        sampler_close(list);
        if (sampler_settle(list, scheduler->services.locks))
            continue;
        struct sampler *kept = sampler_move(list, config);
        kept->next = scheduler->closed;
        scheduler->closed = kept;
    }
}

void scheduler_configure(struct scheduler *scheduler, struct config *config)
{
    if (!TARRY_WITH_SCHEDULES)
        return;
    struct sampler *old_samplers = scheduler->samplers;
    struct sampler *old_closed = scheduler->closed;
    scheduler->samplers = scheduler->closed = NULL;
    struct sampler **end = &scheduler->samplers;
    for (const struct schedule *schedule = config->schedules; schedule; schedule = schedule->next) {
        struct sampler *old = find_sampler(old_samplers, schedule->name);
        *end = sampler_new(config, schedule, &scheduler->pool);
        if (old)
            sampler_take_over(*end, old, config);
        end = &(*end)->next;
    }
    close_samplers(scheduler, old_samplers, config);
    close_samplers(scheduler, old_closed, config);
    reader_pool_end_idle(&scheduler->pool);
}

void scheduler_close(struct scheduler *scheduler)
{
    if (!TARRY_WITH_SCHEDULES)
        return;
    for (; scheduler->samplers; scheduler->samplers = scheduler->samplers->next)
        sampler_close(scheduler->samplers);
    scheduler->closed = NULL;
    reader_pool_end_idle(&scheduler->pool);
}

void scheduler_take_exit(struct scheduler *scheduler, pid_t process, int status)
{
    if (!TARRY_WITH_SCHEDULES)
        return;
    reader_pool_take_exit(&scheduler->pool, process);
    for (struct sampler *sampler = scheduler->samplers; sampler; sampler = sampler->next)
        sensor_take_exit(&sampler->sensor, process, status);
    for (struct sampler *sampler = scheduler->closed; sampler; sampler = sampler->next) {
        sensor_take_exit(&sampler->sensor, process, status);
        sampler_settle(sampler, scheduler->services.locks);
    }
}

/* Starts one read. The schedule that was served longest ago goes first, so none starves. */
static void serve_next_read(struct scheduler *scheduler)
{
    struct sampler *first = NULL;
    for (struct sampler *sampler = scheduler->samplers; sampler; sampler = sampler->next)
        if (sensor_needs_reader(&sampler->sensor) &&
            (!first || sampler->sensor.served_ms < first->sensor.served_ms))
            first = sampler;
    if (first)
        sensor_serve(&first->sensor, first->schedule,
                     scheduler->services.config->spool.max_message_bytes);
}

static void resume(struct scheduler *scheduler, struct sampler *sampler, int64_t now_ms)
{
    if (!now_ms || !sampler_keeps_time(sampler) || sampler_due_ms(sampler))
        return;
    uint32_t checksum = timetable_checksum(sampler->schedule);
    sampler_resume(sampler, saved_times_find(&scheduler->saved_times, checksum), now_ms);
}

static void save_times(struct scheduler *scheduler)
{
    struct saved_time times[CONFIG_MAX_SCHEDULES];
    size_t count = 0;
    for (const struct sampler *sampler = scheduler->samplers; sampler; sampler = sampler->next)
        if (sampler_keeps_time(sampler))
            times[count++] = (struct saved_time){
                .checksum = timetable_checksum(sampler->schedule),
                .due_ms = sampler_due_ms(sampler),
            };
    saved_times_replace(&scheduler->saved_times, times, count);
}

void scheduler_step(struct scheduler *scheduler)
{
    if (!TARRY_WITH_SCHEDULES)
        return;
    /* This is from before the answers are collected, so a sync makes no reader look slow. */
    struct instant now = timekeeper_now(scheduler->services.timekeeper);
    for (struct sampler *sampler = scheduler->samplers; sampler; sampler = sampler->next) {
        resume(scheduler, sampler, now.wall_ms);
        sampler_step(sampler, &scheduler->services);
    }
    if (now.uptime_ms >= reader_pool_ready_ms(&scheduler->pool))
        serve_next_read(scheduler);
    if (now.wall_ms)
        save_times(scheduler);
}

void scheduler_watch(const struct scheduler *scheduler, struct poller *poller)
{
    if (!TARRY_WITH_SCHEDULES)
        return;
    for (const struct sampler *sampler = scheduler->samplers; sampler; sampler = sampler->next)
        sampler_watch(sampler, scheduler->services.locks, poller);
}

bool scheduler_needs_clock(const struct scheduler *scheduler)
{
    for (const struct sampler *sampler = scheduler_samplers(scheduler); sampler;
         sampler = sampler->next)
        if (sampler->schedule->at.count || sampler->schedule->is_aligned)
            return true;
    return false;
}
