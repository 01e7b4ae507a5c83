/* Tells the time. It gives the wall time only once the clock is trusted, which means that NTP or
 * the like has set it. Trust lasts until the next boot, across restarts of the agent, because the
 * kernel's own flag lapses some hours after NTP is lost. */
#ifndef TARRY_STATE_TIMEKEEPER_H
#define TARRY_STATE_TIMEKEEPER_H

#include "config/config.h"
#include "state/counters.h"

struct timekeeper {
    struct counters *counters;
    uint64_t boot;
    bool trusted;
    int64_t trusted_since_ms; /* the uptime from which this agent has run with a trusted clock */
};

struct timekeeper timekeeper_start(struct counters *counters);
/* Looks whether the clock has become trusted, or has been stepped. */
void timekeeper_update(struct timekeeper *timekeeper, const struct clock_setting *setting);
struct instant timekeeper_now(const struct timekeeper *timekeeper);
/* Returns the wall time from which this agent has known the date. `now` must have one. */
int64_t timekeeper_known_since_ms(const struct timekeeper *timekeeper, struct instant now);
/* Tells the time to a program that keeps no state, and so cannot remember trust. */
struct instant timekeeper_now_stateless(const struct clock_setting *setting);
/* Gives a past moment its wall time, if the clock was set later in the same boot. */
void timekeeper_date(const struct timekeeper *timekeeper, struct instant *then);

#endif
