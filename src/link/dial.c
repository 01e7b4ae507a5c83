#include "link/dial.h"

#include "platform/clock.h"
#include "platform/file.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/socket.h>

enum {
    CONNECT_TIMEOUT_MS = 10000,
};

static enum progress look_up(struct dial *dial, const char *host, uint16_t port,
                             struct error *error)
{
    if (dial->lookup_fd < 0)
        dial->lookup_fd = resolver_start(host, port);
    if (dial->lookup_fd < 0) {
        error_set_errno(error, EX_OSERR, "cannot start a name lookup");
        return PROGRESS_FAILED;
    }
    if (!resolver_finish(dial->lookup_fd, &dial->resolution))
        return PROGRESS_WAITING;
    file_close(&dial->lookup_fd);
    if (dial->resolution.count)
        return PROGRESS_DONE;
    int failure = dial->resolution.failure;
    error_set(error, EX_NOHOST, "DNS lookup failed: %s",
              failure == EAI_AGAIN ? "no name server answers" : gai_strerror(failure));
    return PROGRESS_FAILED;
}

/* Returns 0 once connected, EINPROGRESS meanwhile, or why it has failed. */
static int try_address(struct dial *dial, const union address *address)
{
    if (dial->fd < 0) {
        const int on = 1;
        dial->deadline_ms = clock_uptime_ms() + CONNECT_TIMEOUT_MS;
        dial->fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
        if (dial->fd < 0)
            return errno;
        /* Writes are gathered before they get here, so Nagle's algorithm would only add delay. */
        setsockopt(dial->fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
        socklen_t size =
            address->any.sa_family == AF_INET ? sizeof address->v4 : sizeof address->v6;
        return connect(dial->fd, &address->any, size) == 0 ? 0 : errno;
    }
    if (!poller_await(dial->fd, POLLOUT, 0))
        return clock_uptime_ms() < dial->deadline_ms ? EINPROGRESS : ETIMEDOUT;
    int failure = 0;
    socklen_t size = sizeof failure;
    return getsockopt(dial->fd, SOL_SOCKET, SO_ERROR, &failure, &size) == 0 ? failure : errno;
}

enum progress dial_step(struct dial *dial, const char *host, uint16_t port, struct error *error)
{
    if (!dial->resolution.count) {
        enum progress progress = look_up(dial, host, port, error);
        if (progress != PROGRESS_DONE)
            return progress;
    }
    for (; dial->tried < dial->resolution.count; dial->tried++) {
        int failure = try_address(dial, &dial->resolution.addresses[dial->tried]);
        if (!failure || failure == EINPROGRESS)
            return failure ? PROGRESS_WAITING : PROGRESS_DONE;
        error_set(error, EX_UNAVAILABLE, "%s", strerror(failure));
        file_close(&dial->fd);
    }
    return PROGRESS_FAILED;
}

void dial_watch(const struct dial *dial, struct poller *poller)
{
    poller_watch(poller, dial->lookup_fd, POLLIN);
    poller_watch(poller, dial->fd, POLLOUT);
    if (dial->fd >= 0)
        poller_wake_by(poller, dial->deadline_ms);
}

void dial_close(struct dial *dial)
{
    file_close(&dial->lookup_fd);
    file_close(&dial->fd);
}
