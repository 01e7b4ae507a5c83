#include "net/dial.h"

#include "net/wire_cost.h"
#include "platform/clock.h"
#include "platform/file.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

enum {
    CONNECT_TIMEOUT_MS = 10000,
    /* This is longer than a slow link's round trip, where a second attempt would only cost
     * bytes. */
    NEXT_ATTEMPT_AFTER_MS = 1000,
};

_Static_assert(RESOLVER_MAX_ADDRESSES < 64, "each address has a bit");

void dial_open(struct dial *dial)
{
    *dial = (struct dial){.lookup_fd = -1, .socket.fd = -1};
}

static enum progress look_up(struct dial *dial, const char *host, uint16_t port,
                             struct error *error)
{
    if (dial->lookup_fd < 0)
        dial->lookup_fd = resolver_start(host, port);
    if (dial->lookup_fd < 0) {
        error_set_errno(error, ERROR_SYSTEM, "cannot start a name lookup");
        return PROGRESS_FAILED;
    }
    if (!resolver_finish(dial->lookup_fd, &dial->resolution))
        return PROGRESS_WAITING;
    file_close(&dial->lookup_fd);
    if (TARRY_WITH_BYTE_BUDGET)
        dial->ended_bytes += wire_cost_of_lookup(host, &dial->resolution);
    if (dial->resolution.count)
        return PROGRESS_DONE;
    int failure = dial->resolution.failure;
    error_set(error, ERROR_NO_HOST, "DNS lookup failed: %s",
              failure == EAI_AGAIN ? "no name server answers" : gai_strerror(failure));
    return PROGRESS_FAILED;
}

static uint64_t bit_of(unsigned address)
{
    return UINT64_C(1) << address;
}

bool dial_has_resolved(const struct dial *dial)
{
    return dial->resolution.count > 0;
}

bool dial_has_untried_address(const struct dial *dial)
{
    return dial->tried != bit_of(dial->resolution.count) - 1;
}

static void note_failure(struct dial *dial, int failure)
{
    /* This device may lack IPv6 or IPv4 altogether, so prefer an error that is about the broker. */
    bool is_local = failure == ENETUNREACH || failure == EAFNOSUPPORT || failure == EADDRNOTAVAIL;
    if (!dial->failure || !is_local)
        dial->failure = failure;
    dial->next_attempt_ms = 0;
}

static bool may_start_attempt(const struct dial *dial)
{
    return dial->attempt_count < DIAL_MAX_ATTEMPTS && dial_has_untried_address(dial);
}

static void start_attempt(struct dial *dial, int64_t now_ms)
{
    unsigned index = dial->address;
    while (dial->tried & bit_of(index))
        index = (index + 1) % dial->resolution.count;
    dial->tried |= bit_of(index);

    const union address *address = &dial->resolution.addresses[index];
    socklen_t size = address->any.sa_family == AF_INET ? sizeof address->v4 : sizeof address->v6;
    int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || (connect(fd, &address->any, size) != 0 && errno != EINPROGRESS)) {
        note_failure(dial, errno);
        file_close(&fd);
        return;
    }
    /* Writes are gathered before they get here, so Nagle's algorithm would only add delay. */
    const int on = 1;
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    dial->attempts[dial->attempt_count++] = (struct dial_attempt){
        .fd = fd, .address = index, .deadline_ms = now_ms + CONNECT_TIMEOUT_MS};
    dial->next_attempt_ms = now_ms + NEXT_ATTEMPT_AFTER_MS;
}

/* Returns 0 once connected, EINPROGRESS meanwhile, or why it has failed. */
static int outcome_of(const struct dial_attempt *attempt, int64_t now_ms)
{
    if (!poller_await(attempt->fd, POLLOUT, 0))
        return now_ms < attempt->deadline_ms ? EINPROGRESS : ETIMEDOUT;
    int failure = 0;
    socklen_t size = sizeof failure;
    if (getsockopt(attempt->fd, SOL_SOCKET, SO_ERROR, &failure, &size) != 0)
        return errno;
    return failure;
}

static struct tcp_socket socket_of(const struct dial *dial, const struct dial_attempt *attempt)
{
    const union address *address = &dial->resolution.addresses[attempt->address];
    return (struct tcp_socket){.fd = attempt->fd, .is_ipv6 = address->any.sa_family == AF_INET6};
}

static void close_attempt(struct dial *dial, const struct dial_attempt *attempt, int failure)
{
    struct tcp_socket socket = socket_of(dial, attempt);
    if (TARRY_WITH_BYTE_BUDGET)
        dial->ended_bytes += wire_cost_of_attempt(&socket, failure);
    file_close(&socket.fd);
}

/* Closes the attempts that are still under way. Their addresses count as untried again. */
static void abandon_attempts(struct dial *dial)
{
    while (dial->attempt_count) {
        struct dial_attempt *attempt = &dial->attempts[--dial->attempt_count];
        dial->tried &= ~bit_of(attempt->address);
        close_attempt(dial, attempt, 0);
    }
    dial->next_attempt_ms = 0;
}

/* Removes the attempts that have ended, and returns whether one has connected. */
static bool poll_attempts(struct dial *dial, int64_t now_ms)
{
    /* The loop runs backwards, since the last attempt takes the place of one that is removed. */
    for (int i = (int)dial->attempt_count - 1; i >= 0; i--) {
        struct dial_attempt attempt = dial->attempts[i];
        int failure = outcome_of(&attempt, now_ms);
        if (failure == EINPROGRESS)
            continue;
        dial->attempts[i] = dial->attempts[--dial->attempt_count];
        if (!failure) {
            dial->socket = socket_of(dial, &attempt);
            dial->address = attempt.address;
            abandon_attempts(dial);
            return true;
        }
        note_failure(dial, failure);
        close_attempt(dial, &attempt, failure);
    }
    return false;
}

enum progress dial_step(struct dial *dial, const char *host, uint16_t port, struct error *error)
{
    if (!dial_has_resolved(dial)) {
        enum progress progress = look_up(dial, host, port, error);
        if (progress != PROGRESS_DONE)
            return progress;
    }
    int64_t now_ms = clock_uptime_ms();
    if (poll_attempts(dial, now_ms))
        return PROGRESS_DONE;
    while (may_start_attempt(dial) && now_ms >= dial->next_attempt_ms)
        start_attempt(dial, now_ms);
    if (dial->attempt_count)
        return PROGRESS_WAITING;
    tcp_set_error(error, dial->failure);
    return PROGRESS_FAILED;
}

void dial_watch(const struct dial *dial, struct poller *poller)
{
    poller_watch(poller, dial->lookup_fd, POLLIN);
    for (unsigned i = 0; i < dial->attempt_count; i++) {
        poller_watch(poller, dial->attempts[i].fd, POLLOUT);
        poller_wake_by(poller, dial->attempts[i].deadline_ms);
    }
    if (may_start_attempt(dial))
        poller_wake_by(poller, dial->next_attempt_ms);
}

uint64_t dial_wire_bytes(const struct dial *dial)
{
    if (!TARRY_WITH_BYTE_BUDGET || dial->socket.fd < 0)
        return dial->ended_bytes;
    return dial->ended_bytes + wire_cost_of_connection(&dial->socket);
}

void dial_repeat_address(struct dial *dial)
{
    dial->tried &= ~bit_of(dial->address);
}

void dial_close(struct dial *dial)
{
    abandon_attempts(dial);
    file_close(&dial->lookup_fd);
    dial->ended_bytes = dial_wire_bytes(dial);
    file_close(&dial->socket.fd);
}
