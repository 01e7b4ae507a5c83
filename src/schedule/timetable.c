#include "schedule/timetable.h"

#include "base/binary.h"
#include "base/units.h"
#include "platform/zone.h"

/* A run that is later than this, after a suspend or a step of the clock, is skipped. Its reading
 * would belong to another time of day. */
#define MAX_LATENESS_MS HOUR_MS
/* An aligned schedule gives NTP this long before it starts without the clock. */
#define CLOCK_PATIENCE_MS (5 * MINUTE_MS)
#define WEEK_MS (7 * DAY_MS)
/* 1970 began on a Thursday. */
#define FIRST_MONDAY_MS (4 * DAY_MS)
#define MAX_COUNTED_RUNS 100

static int64_t to_utc_s(const char *zone, int64_t local_s)
{
    int32_t before_s = zone_offset_s(zone, local_s - DAY_S);
    int32_t after_s = zone_offset_s(zone, local_s + DAY_S);
    bool has_changed = zone_offset_s(zone, local_s - before_s) != before_s &&
                       zone_offset_s(zone, local_s - after_s) == after_s;
    return local_s - (has_changed ? after_s : before_s);
}

int64_t timetable_next_ms(int32_t second, const char *zone, int64_t after_ms)
{
    for (int64_t day = after_ms / DAY_MS - 1;; day++) {
        int64_t time_ms = to_utc_s(zone, day * DAY_S + second) * SECOND_MS;
        if (time_ms > after_ms)
            return time_ms;
    }
}

static int64_t to_local_ms(const char *zone, int64_t time_ms)
{
    return time_ms + zone_offset_s(zone, time_ms / SECOND_MS) * SECOND_MS;
}

/* Unlike %, it is never negative, even for a clock that is trusted in the first days of 1970. */
static int64_t remainder_ms(int64_t time_ms, int64_t period_ms)
{
    return (time_ms % period_ms + period_ms) % period_ms;
}

static int64_t local_to_utc_ms(const char *zone, int64_t local_ms)
{
    return to_utc_s(zone, local_ms / SECOND_MS) * SECOND_MS + local_ms % SECOND_MS;
}

static bool is_on_its_days(const struct schedule *schedule, int64_t time_ms)
{
    if (!TARRY_WITH_CALENDAR || !schedule->days)
        return true;
    int64_t local_ms = to_local_ms(schedule->zone, time_ms);
    return schedule->days >> (remainder_ms(local_ms - FIRST_MONDAY_MS, WEEK_MS) / DAY_MS) & 1;
}

static int64_t next_midnight_ms(const struct schedule *schedule, int64_t after_ms)
{
    return timetable_next_ms(0, schedule->zone, after_ms);
}

static int64_t next_aligned_ms(const struct schedule *schedule, int64_t after_ms)
{
    int64_t every_ms = schedule->every_ms;
    int64_t origin_ms = schedule->offset_ms + (every_ms % WEEK_MS ? 0 : FIRST_MONDAY_MS);
    int64_t local_ms = to_local_ms(schedule->zone, after_ms);
    int64_t past_ms = remainder_ms(local_ms - origin_ms, every_ms);
    /* A short interval keeps its pace through the hour that the clocks repeat. */
    if (every_ms <= HOUR_MS)
        return after_ms - past_ms + every_ms;
    /* A long one follows the rules for times of day, by which the last multiple may be to come. */
    for (local_ms -= past_ms;; local_ms += every_ms) {
        int64_t time_ms = local_to_utc_ms(schedule->zone, local_ms);
        if (time_ms > after_ms)
            return time_ms;
    }
}

static int64_t next_on_any_day_ms(const struct schedule *schedule, int64_t after_ms)
{
    if ((TARRY_WITH_CALENDAR || TARRY_WITH_RECURRING) && schedule->is_aligned)
        return next_aligned_ms(schedule, after_ms);
    int64_t first_ms = INT64_MAX;
    for (size_t i = 0; i < schedule->at.count; i++) {
        int64_t time_ms = timetable_next_ms(schedule->at.seconds[i], schedule->zone, after_ms);
        if (time_ms < first_ms)
            first_ms = time_ms;
    }
    return first_ms;
}

/* A schedule with `days` has a run on every day, so this soon ends. */
int64_t timetable_next_run_ms(const struct schedule *schedule, int64_t after_ms)
{
    int64_t time_ms = next_on_any_day_ms(schedule, after_ms);
    while (!is_on_its_days(schedule, time_ms))
        time_ms = next_on_any_day_ms(schedule, next_midnight_ms(schedule, time_ms) - 1);
    return time_ms;
}

static void plan(struct timetable *timetable, const struct schedule *schedule, struct instant now)
{
    timetable->is_by_wall_clock = true;
    timetable->due_ms = timetable_next_run_ms(schedule, now.wall_ms);
    timetable->planned = now;
}

/* It goes by the uptime, since the runs that a step of the clock passes over were never missed. */
static int64_t count_overdue_intervals(const struct timetable *timetable,
                                       const struct schedule *schedule, struct instant now)
{
    const struct instant *planned = &timetable->planned;
    int64_t late_ms = now.uptime_ms - planned->uptime_ms - (timetable->due_ms - planned->wall_ms);
    return schedule->every_ms ? late_ms / schedule->every_ms : 0;
}

static bool take_by_wall_clock(struct timetable *timetable, const struct schedule *schedule,
                               struct instant now)
{
    /* A small step back must not repeat a run, nor a large one put the next off for years. */
    int64_t small_step_ms =
        schedule->every_ms && schedule->every_ms < DAY_MS ? schedule->every_ms : DAY_MS;
    if (!timetable->is_by_wall_clock || timetable->planned.wall_ms - now.wall_ms > small_step_ms)
        plan(timetable, schedule, now);
    if (now.wall_ms < timetable->due_ms)
        return false;

    bool is_late = now.wall_ms - timetable->due_ms > MAX_LATENESS_MS;
    bool is_due =
        !is_late || timetable_next_run_ms(schedule, now.wall_ms - MAX_LATENESS_MS) <= now.wall_ms;
    if (is_late || timetable_next_run_ms(schedule, timetable->due_ms) <= now.wall_ms) {
        int64_t overdue_count = count_overdue_intervals(timetable, schedule, now);
        timetable->missed_count += overdue_count > 1 ? (uint64_t)overdue_count : 1;
    }
    plan(timetable, schedule, now);
    return is_due;
}

static int64_t first_pause_ms(const struct schedule *schedule)
{
    if (!schedule->is_aligned)
        return schedule->offset_ms;
    return schedule->every_ms < CLOCK_PATIENCE_MS ? schedule->every_ms : CLOCK_PATIENCE_MS;
}

static bool take_by_uptime(struct timetable *timetable, const struct schedule *schedule,
                           struct instant now)
{
    if (!timetable->due_ms)
        timetable->due_ms = now.uptime_ms + first_pause_ms(schedule);
    if (now.uptime_ms < timetable->due_ms)
        return false;
    int64_t missed_count = (now.uptime_ms - timetable->due_ms) / schedule->every_ms;
    timetable->missed_count += (uint64_t)missed_count;
    timetable->due_ms += (missed_count + 1) * schedule->every_ms;
    return !now.wall_ms || is_on_its_days(schedule, now.wall_ms);
}

bool timetable_take(struct timetable *timetable, const struct schedule *schedule,
                    struct instant now)
{
    if (now.wall_ms && (schedule->at.count || schedule->is_aligned))
        return take_by_wall_clock(timetable, schedule, now);
    return schedule->every_ms && take_by_uptime(timetable, schedule, now);
}

int64_t timetable_remaining_ms(const struct timetable *timetable, const struct schedule *schedule,
                               struct instant now)
{
    if (!timetable->due_ms)
        return -1;
    int64_t remaining_ms =
        timetable->due_ms - (timetable->is_by_wall_clock ? now.wall_ms : now.uptime_ms);
    bool skips_days = now.wall_ms && !timetable->is_by_wall_clock;
    while (skips_days && !is_on_its_days(schedule, now.wall_ms + remaining_ms)) {
        int64_t time_ms = now.wall_ms + remaining_ms;
        int64_t rest_of_day_ms = next_midnight_ms(schedule, time_ms) - time_ms;
        remaining_ms += rest_of_day_ms + remainder_ms(-rest_of_day_ms, schedule->every_ms);
    }
    return remaining_ms > 0 ? remaining_ms : 0;
}

void timetable_count_missed(struct timetable *timetable, const struct schedule *schedule,
                            int64_t due_ms, int64_t now_ms)
{
    for (int count = 0; due_ms <= now_ms && count < MAX_COUNTED_RUNS; count++) {
        timetable->missed_count++;
        due_ms = timetable_next_run_ms(schedule, due_ms);
    }
}

void timetable_restart(struct timetable *timetable)
{
    *timetable = (struct timetable){.missed_count = timetable->missed_count};
}

uint32_t timetable_checksum(const struct schedule *schedule)
{
    const int64_t numbers[] = {schedule->every_ms, schedule->is_aligned, schedule->offset_ms,
                               schedule->days};
    const struct span parts[] = {
        span_of(schedule->name),
        {(const char *)numbers, sizeof numbers},
        {(const char *)schedule->at.seconds, schedule->at.count * sizeof *schedule->at.seconds},
        span_of(schedule->zone),
    };
    uint32_t checksum = 0;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        checksum = binary_crc32(checksum, parts[i]);
    return checksum;
}
