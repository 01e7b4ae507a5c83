/* A sampler runs one schedule. When a run is due, it waits for its lock, takes a reading, and puts
 * that in the spool. It leaves a schedule with a command to schedule/recurring.h. */
#ifndef TARRY_SCHEDULE_SAMPLER_H
#define TARRY_SCHEDULE_SAMPLER_H

#include "runtime/locks.h"
#include "runtime/trouble_log.h"
#include "schedule/deadband.h"
#include "schedule/recurring.h"
#include "schedule/sensor.h"
#include "schedule/timetable.h"
#include "spool/spool.h"

/* Writes the body of a health message. */
struct status_source {
    void (*describe)(void *context, struct buffer *out);
    void *context;
};

struct sampler_services {
    const struct config *config;
    struct spool *spool;
    const struct timekeeper *timekeeper;
    struct locks *locks;
    struct status_source status;
    struct occurrence_sink commands;
};

struct sampler {
    struct sampler *next;
    const struct schedule *schedule;
    struct timetable timetable;
    struct recurring recurring;
    uint64_t sent_count;
    uint64_t failed_count;       /* with the readings that went without one of their fields */
    uint64_t busy_count;         /* runs that were left out because the last had not ended */
    uint64_t unchanged_count;    /* readings that the deadband has left out */
    struct trouble_log troubles; /* an outage ends when a run succeeds */
    uint64_t logged_fields;      /* a bit for each that has failed in this outage */
    bool awaits_lock;
    struct lock_claim claim;
    struct instant started;
    struct sensor sensor;
    struct deadband deadband;
};

uint64_t sampler_sent_count(const struct sampler *sampler);
uint64_t sampler_missed_count(const struct sampler *sampler);
/* Returns NULL unless the schedule is failing. */
const struct error *sampler_trouble(const struct sampler *sampler);
/* Returns how long it is until the schedule runs, or -1 if that is not known. */
int64_t sampler_next_run_ms(const struct sampler *sampler, struct instant now);

/* Whether its next run has to be known after a restart. */
bool sampler_keeps_time(const struct sampler *sampler);
/* Returns the wall time of that run, or 0 if it has not been planned. */
int64_t sampler_due_ms(const struct sampler *sampler);
/* Goes on from the run that an earlier agent has planned for `saved_ms`, which is 0 if none has. */
void sampler_resume(struct sampler *sampler, int64_t saved_ms, int64_t now_ms);

/* These return a sampler in the memory of `config`. */
struct sampler *sampler_new(struct config *config, const struct schedule *schedule,
                            struct reader_pool *pool);
struct sampler *sampler_move(const struct sampler *old, struct config *config);
/* Makes a new sampler go on from one for the same name. It keeps the counts, the next time unless
 * the times have changed, and the run that is under way unless it reads something else. Close the
 * old sampler afterwards. */
void sampler_take_over(struct sampler *sampler, struct sampler *old, struct config *config);
/* Kills its processes, and forgets its schedule. */
void sampler_close(struct sampler *sampler);
/* Releases the lock if the last run and its processes are gone, and returns whether they are. It is
 * also for a sampler that is closed. */
bool sampler_settle(struct sampler *sampler, struct locks *locks);

void sampler_step(struct sampler *sampler, const struct sampler_services *services);
void sampler_watch(const struct sampler *sampler, const struct locks *locks, struct poller *poller);

#endif
