/* When a schedule runs. It reads no clock, so weeks of it are tested in a moment. */
#ifndef TARRY_SCHEDULE_TIMETABLE_H
#define TARRY_SCHEDULE_TIMETABLE_H

#include "config/config.h"

/* The first moment after `after_ms` at which the zone's clocks show that second of the day. One
 * that a change of the clocks repeats counts the first time, and one that it skips comes as if it
 * had not. */
int64_t timetable_next_ms(int32_t second, const char *zone, int64_t after_ms);

/* Zeroed, it has not started. */
struct timetable {
    int64_t due_ms; /* an uptime with `every`; since 1970 with `at`, once the clock is trusted */
    uint64_t missed_count;
};

/* Tells whether a run is due, and moves on to the next. Of several that are due only one runs. */
bool timetable_take(struct timetable *timetable, const struct schedule *schedule,
                    struct instant now);

#endif
