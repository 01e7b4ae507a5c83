#include "runtime/clock_source.h"

#include "platform/clock.h"

const struct clock_source system_clock = {.uptime_ms = clock_uptime_ms, .sleep = poller_sleep};
