#include "schedule/recurring.h"

#include "base/units.h"
#include "schedule/timetable.h"

#include <stdio.h>
#include <string.h>

/* A running agent can be this late without `catch_up`, as after a slow sync or a short suspend. */
#define GRACE_MS MINUTE_MS

enum {
    /* If more than this many are missed in a row, one report stands for all of them. */
    MOST_SINGLE_REPORTS = 16,
    MOST_COUNTED = 100,
};

void recurring_start(struct recurring *recurring, const struct schedule *schedule, int64_t saved_ms,
                     int64_t now_ms)
{
    /* A small step back must not repeat a run, nor a large one put the next off for years. */
    bool is_plausible = saved_ms && saved_ms <= timetable_next_run_ms(schedule, now_ms + DAY_MS);
    recurring->due_ms = is_plausible ? saved_ms : timetable_next_run_ms(schedule, now_ms);
    recurring->planned_ms = now_ms;
}

void recurring_restart(struct recurring *recurring)
{
    recurring->due_ms = recurring->retry_ms = 0;
}

static int64_t most_lateness_ms(const struct schedule *schedule)
{
    return schedule->catch_up_ms > GRACE_MS ? schedule->catch_up_ms : GRACE_MS;
}

/* Returns the earliest due time that may still run. */
static int64_t oldest_in_time_ms(const struct schedule *schedule,
                                 const struct timekeeper *timekeeper, struct instant now)
{
    int64_t known_since_ms = timekeeper_known_since_ms(timekeeper, now);
    int64_t caught_up_ms = now.wall_ms - schedule->catch_up_ms;
    int64_t oldest_ms = known_since_ms < caught_up_ms ? known_since_ms : caught_up_ms;
    int64_t limit_ms = now.wall_ms - most_lateness_ms(schedule);
    return oldest_ms > limit_ms ? oldest_ms : limit_ms;
}

static unsigned count_runs(const struct schedule *schedule, int64_t first_ms, int64_t end_ms)
{
    unsigned count = 0;
    for (int64_t due_ms = first_ms; due_ms < end_ms && count < MOST_COUNTED; count++)
        due_ms = timetable_next_run_ms(schedule, due_ms);
    return count;
}

const char *recurring_find_type(const struct schedule *schedules, struct span id)
{
    const char *mark = id.size ? memrchr(id.data, '@', id.size) : NULL;
    for (const struct schedule *each = schedules; mark && each; each = each->next)
        if (each->command && span_is(span_at_most(id, (size_t)(mark - id.data)), each->name))
            return each->command;
    return NULL;
}

static bool hand_over(const struct schedule *schedule, const char *device, int64_t due_ms,
                      const char *missed_reason, struct occurrence_sink sink)
{
    char id[MESSAGE_MAX_NAME_BYTES + 1];
    snprintf(id, sizeof id, "%s@%s", schedule->name, units_format_time(due_ms).text);
    const struct occurrence occurrence = {
        .schedule = schedule,
        .id = span_of(id),
        .device = span_of(device),
        .due_ms = due_ms,
        .start_by_ms = due_ms + most_lateness_ms(schedule),
        .missed_reason = missed_reason,
    };
    return sink.take(sink.owner, &occurrence);
}

void recurring_step(struct recurring *recurring, const struct schedule *schedule,
                    const char *device, const struct timekeeper *timekeeper,
                    struct occurrence_sink sink)
{
    struct instant now = timekeeper_now(timekeeper);
    if (!recurring->due_ms || now.uptime_ms < recurring->retry_ms)
        return;
    recurring->retry_ms = 0;
    if (recurring->planned_ms - now.wall_ms > DAY_MS)
        recurring_start(recurring, schedule, recurring->due_ms, now.wall_ms);
    if (now.wall_ms < recurring->due_ms)
        return;

    int64_t oldest_ms = oldest_in_time_ms(schedule, timekeeper, now);
    unsigned missed_count = count_runs(schedule, recurring->due_ms, oldest_ms);
    bool is_summary = missed_count > MOST_SINGLE_REPORTS;
    char reason[80];
    if (is_summary)
        snprintf(reason, sizeof reason, "so was every later run before %s",
                 units_format_time(oldest_ms).text);
    else
        snprintf(reason, sizeof reason, "it would have been %s late",
                 units_format_roughly(now.wall_ms - recurring->due_ms).text);
    if (!hand_over(schedule, device, recurring->due_ms, missed_count ? reason : NULL, sink)) {
        recurring->retry_ms = now.uptime_ms + SECOND_MS;
        return;
    }

    if (missed_count)
        recurring->missed_count += is_summary ? missed_count : 1;
    else
        recurring->run_count++;
    recurring->due_ms =
        timetable_next_run_ms(schedule, is_summary ? oldest_ms - 1 : recurring->due_ms);
    recurring->planned_ms = now.wall_ms;
}

void recurring_watch(const struct recurring *recurring, struct poller *poller)
{
    if (recurring->retry_ms)
        poller_wake_by(poller, recurring->retry_ms);
    else if (recurring->due_ms)
        poller_wake_by_wall(poller, recurring->due_ms);
}
