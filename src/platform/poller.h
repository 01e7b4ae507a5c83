/* One turn of an event loop: each part names what it waits for, and then the loop sleeps. */
#ifndef TARRY_PLATFORM_POLLER_H
#define TARRY_PLATFORM_POLLER_H

#include <poll.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    POLLER_MAX_FDS = 256,
};

struct poller {
    struct pollfd fds[POLLER_MAX_FDS];
    size_t count;
    int64_t wake_ms;
    int64_t wall_wake_ms;
};

void poller_reset(struct poller *poller);
/* A descriptor of -1 is passed over. */
void poller_watch(struct poller *poller, int fd, int events);
/* `uptime_ms` may be past, and then the loop does not sleep. */
void poller_wake_by(struct poller *poller, int64_t uptime_ms);
/* Notes a time since 1970. poller_sleep() ignores it: the loop's owner sets an alarm for it. */
void poller_wake_by_wall(struct poller *poller, int64_t wall_ms);
void poller_sleep(struct poller *poller);
bool poller_is_ready(const struct poller *poller, int fd);

/* Waits for one descriptor, and tells whether it became ready in time. */
bool poller_await(int fd, int events, int timeout_ms);

#endif
