#include "platform/poller.h"

#include "platform/clock.h"

#include <assert.h>
#include <limits.h>

void poller_reset(struct poller *poller)
{
    poller->count = 0;
    poller->wake_ms = INT64_MAX;
    poller->wall_wake_ms = INT64_MAX;
}

void poller_watch(struct poller *poller, int fd, int events)
{
    assert(poller->count < POLLER_MAX_FDS);
    if (fd >= 0)
        poller->fds[poller->count++] = (struct pollfd){.fd = fd, .events = (short)events};
}

void poller_wake_by(struct poller *poller, int64_t uptime_ms)
{
    if (uptime_ms < poller->wake_ms)
        poller->wake_ms = uptime_ms;
}

void poller_wake_by_wall(struct poller *poller, int64_t wall_ms)
{
    if (wall_ms < poller->wall_wake_ms)
        poller->wall_wake_ms = wall_ms;
}

void poller_sleep(struct poller *poller)
{
    int64_t timeout_ms = poller->wake_ms - clock_uptime_ms();
    if (timeout_ms < 0)
        timeout_ms = 0;
    poll(poller->fds, poller->count, timeout_ms < INT_MAX ? (int)timeout_ms : INT_MAX);
}

bool poller_is_ready(const struct poller *poller, int fd)
{
    for (size_t i = 0; i < poller->count; i++)
        if (poller->fds[i].fd == fd && poller->fds[i].revents)
            return true;
    return false;
}

bool poller_await(int fd, int events, int timeout_ms)
{
    struct pollfd watched = {.fd = fd, .events = (short)events};
    return poll(&watched, 1, timeout_ms) > 0;
}
