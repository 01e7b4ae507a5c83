/* Runs the [schedule NAME] sections, and puts their readings in the spool. None waits for another.
 */
#ifndef TARRY_SCHEDULE_SCHEDULER_H
#define TARRY_SCHEDULE_SCHEDULER_H

#include "schedule/sensor.h"
#include "schedule/timetable.h"
#include "spool/spool.h"
#include "state/timekeeper.h"

struct sampler {
    struct sampler *next;
    const struct schedule *schedule;
    struct timetable timetable;
    uint64_t sent_count;
    uint64_t failed_count;
    struct error trouble; /* until a run succeeds */
    struct sensor sensor;
};

/* Set the first five, and zero the rest. */
struct scheduler {
    const struct config *config;
    struct spool *spool;
    const struct timekeeper *timekeeper;
    void (*describe_status)(void *context, struct buffer *out);
    void *context;

    struct sampler *samplers;
};

/* Takes the schedules of `fresh`, which is or will be `*config`, and owns their memory. One that
 * keeps its name keeps its counts, and unless that has changed, its rhythm. */
void scheduler_configure(struct scheduler *scheduler, struct config *fresh);
void scheduler_close(struct scheduler *scheduler);

void scheduler_take_exit(struct scheduler *scheduler, pid_t process, int status);
/* Nothing else may be waiting for a commit of the spool. */
void scheduler_step(struct scheduler *scheduler);
/* Returns the wall time at which a run is due, or INT64_MAX. */
int64_t scheduler_watch(const struct scheduler *scheduler, struct poller *poller);
/* Whether any runs at times of day. */
bool scheduler_needs_clock(const struct scheduler *scheduler);

#endif
