#include "schedule/timetable.h"

#include "base/units.h"
#include "platform/zone.h"

/* A run that is later than this, after a suspend or a step of the clock, is skipped. Its reading
 * would belong to another time of day. */
#define MAX_LATENESS_MS HOUR_MS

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

static int64_t next_of_all_ms(const struct schedule *schedule, int64_t after_ms)
{
    int64_t first_ms = INT64_MAX;
    for (size_t i = 0; i < schedule->at.count; i++) {
        int64_t time_ms = timetable_next_ms(schedule->at.seconds[i], schedule->zone, after_ms);
        if (time_ms < first_ms)
            first_ms = time_ms;
    }
    return first_ms;
}

static bool take_time_of_day(struct timetable *timetable, const struct schedule *schedule,
                             int64_t now_ms)
{
    /* A small step back must not repeat a run, nor a large one put the next off for years. */
    if (!timetable->due_ms || timetable->due_ms - now_ms > 2 * DAY_MS)
        timetable->due_ms = next_of_all_ms(schedule, now_ms);
    if (now_ms < timetable->due_ms)
        return false;

    bool is_late = now_ms - timetable->due_ms > MAX_LATENESS_MS;
    bool is_due = !is_late || next_of_all_ms(schedule, now_ms - MAX_LATENESS_MS) <= now_ms;
    if (is_late || next_of_all_ms(schedule, timetable->due_ms) <= now_ms)
        timetable->missed_count++;
    timetable->due_ms = next_of_all_ms(schedule, now_ms);
    return is_due;
}

bool timetable_take(struct timetable *timetable, const struct schedule *schedule,
                    struct instant now)
{
    if (!schedule->every_ms) {
        if (!now.wall_ms)
            return false;
        return take_time_of_day(timetable, schedule, now.wall_ms);
    }

    if (!timetable->due_ms)
        timetable->due_ms = now.uptime_ms;
    if (now.uptime_ms < timetable->due_ms)
        return false;
    int64_t missed_count = (now.uptime_ms - timetable->due_ms) / schedule->every_ms;
    timetable->missed_count += (uint64_t)missed_count;
    timetable->due_ms += (missed_count + 1) * schedule->every_ms;
    return true;
}

void timetable_restart(struct timetable *timetable)
{
    timetable->due_ms = 0;
}
