/* Runs the [schedule NAME] sections, and puts their readings in the spool. No schedule waits for
 * another. */
#ifndef TARRY_SCHEDULE_SCHEDULER_H
#define TARRY_SCHEDULE_SCHEDULER_H

#include "runtime/trouble_log.h"
#include "schedule/sensor.h"
#include "schedule/timetable.h"
#include "spool/spool.h"

/* The state of one schedule. */
struct sampler {
    struct sampler *next;
    const struct schedule *schedule;
    struct timetable timetable;
    uint64_t sent_count;
    uint64_t failed_count;
    uint64_t busy_count;         /* runs that were left out because the last had not ended */
    struct trouble_log troubles; /* an outage ends when a run succeeds */
    struct sensor sensor;
};

uint64_t sampler_missed_count(const struct sampler *sampler);
/* Returns NULL unless the schedule is failing. */
const struct error *sampler_trouble(const struct sampler *sampler);
/* Returns how long it is until the schedule runs, or -1 if that is not known. */
int64_t sampler_next_run_ms(const struct sampler *sampler, struct instant now);

/* Writes the body of a health message. */
struct status_source {
    void (*describe)(void *context, struct buffer *out);
    void *context;
};

struct scheduler {
    struct spool *spool;
    const struct timekeeper *timekeeper;
    struct status_source status;
    int64_t max_reading_bytes;
    struct sampler *samplers;
};

void scheduler_open(struct scheduler *scheduler, struct spool *spool,
                    const struct timekeeper *timekeeper, struct status_source status);
/* Takes the schedules of `config`, and keeps their state in its memory. A schedule that keeps its
 * name keeps its counts, and also its next time unless its times have changed. */
void scheduler_configure(struct scheduler *scheduler, struct config *config);
void scheduler_close(struct scheduler *scheduler);

void scheduler_take_exit(struct scheduler *scheduler, pid_t process, int status);
void scheduler_step(struct scheduler *scheduler);
void scheduler_watch(const struct scheduler *scheduler, struct poller *poller);
/* Returns the first of a list. */
const struct sampler *scheduler_samplers(const struct scheduler *scheduler);
/* Whether any schedule runs at times of day. */
bool scheduler_needs_clock(const struct scheduler *scheduler);

#endif
