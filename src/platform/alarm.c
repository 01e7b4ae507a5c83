#include "platform/alarm.h"

#include "platform/file.h"

#include <sys/timerfd.h>
#include <time.h>

struct alarm alarm_open(enum alarm_clock clock)
{
    clockid_t id = clock == ALARM_ON_UPTIME ? CLOCK_BOOTTIME : CLOCK_REALTIME;
    return (struct alarm){.fd = timerfd_create(id, TFD_NONBLOCK | TFD_CLOEXEC), .clock = clock};
}

void alarm_close(struct alarm *alarm)
{
    file_close(&alarm->fd);
}

void alarm_watch(const struct alarm *alarm, int64_t at_ms, struct poller *poller)
{
    if (at_ms == INT64_MAX)
        return;
    const struct itimerspec time = {
        .it_value = {.tv_sec = (time_t)(at_ms / 1000), .tv_nsec = (long)(at_ms % 1000) * 1000000}};
    int flags = TFD_TIMER_ABSTIME;
    if (alarm->clock == ALARM_ON_WALL_CLOCK)
        flags |= TFD_TIMER_CANCEL_ON_SET;
    /* Setting it also silences an alarm that is ringing. */
    timerfd_settime(alarm->fd, flags, &time, NULL);
    poller_watch(poller, alarm->fd, POLLIN);
}
