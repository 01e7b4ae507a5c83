/* Runs a schedule that has a command. Each due time is handed over once, as a command to run or as
 * one that was missed.
 *
 * The command is durable before the next due time is saved. A power cut in between hands it over
 * again, with the same id, and the inbox takes each id only once. */
#ifndef TARRY_SCHEDULE_RECURRING_H
#define TARRY_SCHEDULE_RECURRING_H

#include "platform/poller.h"
#include "state/timekeeper.h"

/* One due time of a schedule. Times are since 1970. */
struct occurrence {
    const struct schedule *schedule;
    struct span id;
    struct span device;
    int64_t due_ms;
    int64_t start_by_ms;       /* an agent that starts later than this must not run it */
    const char *missed_reason; /* NULL if it is to run */
};

struct occurrence_sink {
    /* Returns whether the occurrence is durable. */
    bool (*take)(void *owner, const struct occurrence *occurrence);
    void *owner;
};

/* A zeroed one has not started. */
struct recurring {
    int64_t due_ms;     /* since 1970, like the next; 0 until the clock is trusted */
    int64_t planned_ms; /* when `due_ms` was worked out */
    int64_t retry_ms;   /* the uptime at which to ask the sink again, or 0 */
    uint64_t run_count;
    uint64_t missed_count;
};

/* Starts it, once the clock is trusted. `saved_ms` is an earlier agent's `due_ms`, or 0. */
void recurring_start(struct recurring *recurring, const struct schedule *schedule, int64_t saved_ms,
                     int64_t now_ms);
/* Forgets the next due time, and keeps the counts. */
void recurring_restart(struct recurring *recurring);

/* Hands over at most one due time. */
void recurring_step(struct recurring *recurring, const struct schedule *schedule,
                    const char *device, const struct timekeeper *timekeeper,
                    struct occurrence_sink sink);
void recurring_watch(const struct recurring *recurring, struct poller *poller);

/* Returns the command of the schedule whose runs have ids of this form, or NULL. */
const char *recurring_find_type(const struct schedule *schedules, struct span id);

#endif
