/* Works out when a schedule runs. The caller passes the time in, so a test can run through weeks in
 * a moment. */
#ifndef TARRY_SCHEDULE_TIMETABLE_H
#define TARRY_SCHEDULE_TIMETABLE_H

#include "config/config.h"

/* Returns the first moment after `after_ms` at which the zone's clocks show that second of the day.
 * When the clocks go back, a time that occurs twice counts only the first time. When they go
 * forward, a time that is skipped comes when it would have without the change. */
int64_t timetable_next_ms(int32_t second, const char *zone, int64_t after_ms);

/* A zeroed timetable has not started yet. */
struct timetable {
    int64_t due_ms; /* an uptime with `every`; since 1970 with `at`, once the clock is trusted */
    uint64_t missed_count;
};

/* Returns whether a run is due, and if so moves on to the next. If several runs are due, only one
 * takes place. */
bool timetable_take(struct timetable *timetable, const struct schedule *schedule,
                    struct instant now);

/* Forgets the next run, so that it is worked out again. The count of missed runs stays. */
void timetable_restart(struct timetable *timetable);

#endif
