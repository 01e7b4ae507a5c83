/* An alarm is a timer that poll() can wait for. Unlike the timeout of poll(), it rings with no
 * slack and counts time spent in suspend. It does not wake a board that is suspended. */
#ifndef TARRY_PLATFORM_ALARM_H
#define TARRY_PLATFORM_ALARM_H

#include "platform/poller.h"

enum alarm_clock {
    ALARM_ON_UPTIME,
    ALARM_ON_WALL_CLOCK, /* it also rings when the wall clock is stepped */
};

struct alarm {
    int fd; /* -1 if it could not be opened, and errno then says why */
    enum alarm_clock clock;
};

struct alarm alarm_open(enum alarm_clock clock);
void alarm_close(struct alarm *alarm);
/* Has the poller wake at that time on the alarm's clock, unless the time is INT64_MAX. */
void alarm_watch(const struct alarm *alarm, int64_t at_ms, struct poller *poller);

#endif
