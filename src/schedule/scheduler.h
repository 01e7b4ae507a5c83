/* Runs the [schedule NAME] sections, and puts their readings in the spool. No schedule waits for
 * another, unless they share a lock. */
#ifndef TARRY_SCHEDULE_SCHEDULER_H
#define TARRY_SCHEDULE_SCHEDULER_H

#include "schedule/sampler.h"
#include "schedule/saved_times.h"

struct scheduler {
    struct sampler_services services;
    struct sampler *samplers;
    struct sampler *closed; /* by a reload. Each keeps its lock until its processes are gone */
    struct reader_pool pool;
    struct saved_times saved_times;
};

/* It keeps a little state in `folder`. */
void scheduler_open(struct scheduler *scheduler, const struct sampler_services *services,
                    int folder);
/* Takes the schedules of `config`, and keeps their state in its memory. A schedule that keeps its
 * name keeps its counts, and also its next time unless its times have changed. */
void scheduler_configure(struct scheduler *scheduler, struct config *config);
void scheduler_close(struct scheduler *scheduler);

void scheduler_take_exit(struct scheduler *scheduler, pid_t process, int status);
void scheduler_step(struct scheduler *scheduler);
void scheduler_watch(const struct scheduler *scheduler, struct poller *poller);
/* Returns the first of a list. */
const struct sampler *scheduler_samplers(const struct scheduler *scheduler);
/* Whether any schedule follows the wall clock once that is trusted. */
bool scheduler_needs_clock(const struct scheduler *scheduler);

#endif
