/* Tells the time, with the wall clock only once it is trusted. Trust lasts until the next boot,
 * across restarts of the agent, since the kernel's own flag lapses some hours after NTP is lost. */
#ifndef TARRY_STATE_TIMEKEEPER_H
#define TARRY_STATE_TIMEKEEPER_H

#include "config/config.h"
#include "state/counters.h"

struct timekeeper {
    struct counters *counters;
    uint64_t boot;
    bool trusted;
};

struct timekeeper timekeeper_start(struct counters *counters);
/* Looks whether the clock has become trusted, or has been stepped. */
void timekeeper_update(struct timekeeper *timekeeper, const struct clock_setting *setting);
struct instant timekeeper_now(const struct timekeeper *timekeeper);
/* The time for a program that has no ledger to remember trust in. */
struct instant timekeeper_glance(const struct clock_setting *setting);
/* Gives a moment its wall time, if the clock was set later in the same boot. */
void timekeeper_date(const struct timekeeper *timekeeper, struct instant *then);

#endif
