/* Works out when a schedule runs. The caller passes the time in, so a test can run through weeks in
 * a moment. */
#ifndef TARRY_SCHEDULE_TIMETABLE_H
#define TARRY_SCHEDULE_TIMETABLE_H

#include "config/config.h"

/* Returns the first moment after `after_ms` at which the zone's clocks show that second of the day.
 * When the clocks go back, a time that occurs twice counts only the first time. When they go
 * forward, a time that is skipped comes when it would have without the change. */
int64_t timetable_next_ms(int32_t second, const char *zone, int64_t after_ms);

/* Returns the first run after `after_ms` of a schedule with `at` or `align`. */
int64_t timetable_next_run_ms(const struct schedule *schedule, int64_t after_ms);

/* A zeroed timetable has not started yet. */
struct timetable {
    bool is_by_wall_clock;  /* with `at` or `align`, once the clock is trusted */
    int64_t due_ms;         /* since 1970 if so, and otherwise an uptime */
    struct instant planned; /* when the wall clock's `due_ms` was worked out */
    uint64_t missed_count;
};

/* Returns whether a run is due, and if so moves on to the next. If several runs are due, only one
 * takes place. */
bool timetable_take(struct timetable *timetable, const struct schedule *schedule,
                    struct instant now);
/* Returns how long it is until the next run, or -1 if that is not known. */
int64_t timetable_remaining_ms(const struct timetable *timetable, const struct schedule *schedule,
                               struct instant now);
/* Counts the runs from `due_ms` up to `now_ms` on the wall clock as missed, but at most 100. */
void timetable_count_missed(struct timetable *timetable, const struct schedule *schedule,
                            int64_t due_ms, int64_t now_ms);

/* Forgets the next run, so that it is worked out again. The count of missed runs stays. */
void timetable_restart(struct timetable *timetable);
/* Returns a checksum of the schedule's name, and of all that says when it runs. */
uint32_t timetable_checksum(const struct schedule *schedule);

#endif
