/* The only file that includes rabbitmq-c's private header. */
#include "net/transport.h"

#include "net/proxy.h"
#include "net/tcp.h"
#include "net/tls.h"
#include "platform/clock.h"

#include <amqp_socket.h>
#include <stdlib.h>

_Static_assert((int)TRANSPORT_WAIT == (int)AMQP_PRIVATE_STATUS_SOCKET_NEEDREAD,
               "it is rabbitmq-c's own status");

enum {
    /* Only a broker that asks for answers and never reads them gets this far. */
    MAX_UNSENT_BYTES = 64 * 1024,
};

struct transport {
    struct amqp_socket_t_ base;
    const struct credentials *credentials;
    const struct url *url;
    enum connect_stage stage; /* CONNECT_LOGIN once it is open */
    int64_t started_ms;
    struct dial dial;
    struct proxy_tunnel tunnel;
    struct tls *tls;
    struct error tls_1_3_failure; /* at this address. While there is one, it offers TLS 1.2 */
    struct buffer unsent;
    struct error *error;
};

/* NULL if there is none. */
static const struct url *proxy_of(const struct transport *transport)
{
    const struct url *proxy = &transport->credentials->config.broker.proxy;
    return TARRY_WITH_PROXY && proxy->host ? proxy : NULL;
}

static enum progress dial(struct transport *transport, struct error *error)
{
    const struct url *proxy = proxy_of(transport);
    const struct url *peer = proxy ? proxy : transport->url;
    enum progress progress = dial_step(&transport->dial, peer->host, peer->port, error);
    if (progress == PROGRESS_FAILED && proxy)
        error->hint = "correct [broker] proxy, or bring up the network and the proxy";
    if (dial_has_resolved(&transport->dial))
        transport->stage = CONNECT_TCP;
    if (progress == PROGRESS_DONE) {
        transport->stage = CONNECT_PROXY;
        transport->started_ms = clock_uptime_ms();
    }
    return progress;
}

static enum progress open_tunnel(struct transport *transport, struct error *error)
{
    const struct url *proxy = proxy_of(transport);
    enum progress progress = PROGRESS_DONE;
    if (proxy)
        progress = proxy_step(&transport->tunnel, transport->dial.fd, proxy, transport->url, error);
    if (progress == PROGRESS_DONE) {
        proxy_close(&transport->tunnel);
        transport->stage = CONNECT_TLS;
    }
    return progress;
}

static int close_socket(void *self, amqp_socket_close_enum force)
{
    struct transport *transport = self;
    tls_close(transport->tls, force == AMQP_SC_NONE && transport->stage == CONNECT_LOGIN);
    transport->tls = NULL;
    proxy_close(&transport->tunnel);
    dial_close(&transport->dial);
    buffer_free(&transport->unsent);
    transport->stage = CONNECT_TCP;
    return AMQP_STATUS_OK;
}

static enum progress shake_hands(struct transport *transport, struct error *error)
{
    const char *server_name = transport->credentials->config.broker.server_name;
    bool is_fallback = transport->tls_1_3_failure.kind != 0;
    if (!transport->tls)
        transport->tls = tls_open(transport->dial.fd, transport->credentials,
                                  server_name ? server_name : transport->url->host, is_fallback);
    if (!transport->tls) {
        error_set(error, ERROR_SYSTEM, "out of memory");
        return PROGRESS_FAILED;
    }
    enum progress progress = tls_handshake(transport->tls, error);
    if (progress != PROGRESS_FAILED)
        return progress;
    if (tls_may_fall_back(transport->tls)) {
        transport->tls_1_3_failure = *error;
        dial_repeat_address(&transport->dial);
        close_socket(transport, AMQP_SC_FORCE);
        return PROGRESS_WAITING;
    }
    /* A broker that has only TLS 1.3 gave its real reason the first time. */
    if (is_fallback && tls_version_was_refused(transport->tls))
        *error = transport->tls_1_3_failure;
    return PROGRESS_FAILED;
}

static enum progress advance(struct transport *transport, struct error *error)
{
    enum progress progress = PROGRESS_DONE;
    if (transport->stage == CONNECT_DNS || transport->stage == CONNECT_TCP)
        progress = dial(transport, error);
    if (transport->stage == CONNECT_PROXY)
        progress = open_tunnel(transport, error);
    if (transport->stage == CONNECT_TLS)
        return transport->url->tls ? shake_hands(transport, error) : PROGRESS_DONE;
    if (progress == PROGRESS_FAILED && proxy_of(transport))
        error_prefix(error, "the proxy %s", url_endpoint(proxy_of(transport)).text);
    return progress;
}

/* Its URL has the host and the port. */
static int open_socket(void *self, const char *host, int port, const struct timeval *timeout)
{
    (void)host;
    (void)port;
    (void)timeout;
    struct transport *transport = self;
    struct error failure;
    enum progress progress = advance(transport, &failure);
    if (progress == PROGRESS_WAITING)
        return TRANSPORT_WAIT;
    if (progress == PROGRESS_FAILED) {
        *transport->error = failure;
        return AMQP_STATUS_SOCKET_ERROR;
    }
    transport->stage = CONNECT_LOGIN;
    return AMQP_STATUS_OK;
}

static ssize_t send_bytes(void *self, const void *bytes, size_t size, int flags)
{
    (void)flags;
    struct transport *transport = self;
    buffer_add(&transport->unsent, (struct span){bytes, size});
    bool kept = !transport->unsent.failed && transport->unsent.size <= MAX_UNSENT_BYTES;
    return kept ? (ssize_t)size : AMQP_STATUS_NO_MEMORY;
}

static ssize_t receive_bytes(void *self, void *bytes, size_t size, int flags)
{
    (void)flags;
    struct transport *transport = self;
    ssize_t count = transport->tls ? tls_read(transport->tls, bytes, size, transport->error)
                                   : tcp_read(transport->dial.fd, bytes, size, transport->error);
    return count > 0 ? count : count ? AMQP_STATUS_SOCKET_ERROR : TRANSPORT_WAIT;
}

static int get_descriptor(void *self)
{
    return ((struct transport *)self)->dial.fd;
}

static void delete_socket(void *self)
{
    struct transport *transport = self;
    close_socket(transport, transport->error->kind ? AMQP_SC_FORCE : AMQP_SC_NONE);
    free(transport);
}

amqp_socket_t *transport_attach(amqp_connection_state_t state,
                                const struct credentials *credentials, const struct url *url,
                                struct error *error)
{
    static const struct amqp_socket_class_t socket_class = {
        send_bytes, receive_bytes, open_socket, close_socket, get_descriptor, delete_socket,
    };
    struct transport *transport = malloc(sizeof *transport);
    if (!transport)
        return NULL;
    *transport = (struct transport){
        .base = {&socket_class},
        .credentials = credentials,
        .url = url,
        .stage = CONNECT_DNS,
        .started_ms = clock_uptime_ms(),
        .error = error,
    };
    dial_open(&transport->dial);
    amqp_set_socket(state, &transport->base);
    return &transport->base;
}

ssize_t transport_receive(amqp_socket_t *socket, void *bytes, size_t size)
{
    return amqp_socket_recv(socket, bytes, size, 0);
}

ssize_t transport_flush(amqp_socket_t *socket)
{
    struct transport *transport = (struct transport *)socket;
    struct span rest = buffer_span(&transport->unsent);
    while (rest.size) {
        ssize_t count = transport->tls ? tls_write(transport->tls, rest, transport->error)
                                       : tcp_write(transport->dial.fd, rest, transport->error);
        if (count < 0)
            return -1;
        if (count == 0)
            break;
        rest = span_after(rest, (size_t)count);
    }
    size_t written = transport->unsent.size - rest.size;
    buffer_drop_front(&transport->unsent, written);
    return (ssize_t)written;
}

size_t transport_unsent_bytes(const amqp_socket_t *socket)
{
    return ((const struct transport *)socket)->unsent.size;
}

void transport_watch(const amqp_socket_t *socket, struct poller *poller)
{
    const struct transport *transport = (const struct transport *)socket;
    if (transport->stage == CONNECT_DNS || transport->stage == CONNECT_TCP) {
        dial_watch(&transport->dial, poller);
        return;
    }
    bool writing = transport->unsent.size || proxy_wants_to_write(&transport->tunnel) ||
                   (transport->tls && tls_wants_to_write(transport->tls));
    poller_watch(poller, transport->dial.fd, writing ? POLLIN | POLLOUT : POLLIN);
}

enum connect_stage transport_stage(const amqp_socket_t *socket)
{
    return ((const struct transport *)socket)->stage;
}

int64_t transport_started_ms(const amqp_socket_t *socket)
{
    return ((const struct transport *)socket)->started_ms;
}

bool transport_try_next_address(amqp_socket_t *socket)
{
    struct transport *transport = (struct transport *)socket;
    if (!dial_has_untried_address(&transport->dial))
        return false;
    close_socket(transport, AMQP_SC_FORCE);
    transport->tls_1_3_failure.kind = ERROR_NONE;
    return true;
}
