/* The clock as a parameter, for protocol code that tests run in simulated time. */
#ifndef TARRY_RUNTIME_CLOCK_SOURCE_H
#define TARRY_RUNTIME_CLOCK_SOURCE_H

#include "platform/poller.h"

struct clock_source {
    int64_t (*uptime_ms)(void);
    /* Returns once something that the poller waits for has happened. */
    void (*sleep)(struct poller *poller);
};

extern const struct clock_source system_clock;

#endif
