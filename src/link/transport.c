/* The only file that includes rabbitmq-c's private header. */
#include "link/transport.h"

#include "link/tls.h"

#include <amqp_socket.h>
#include <stdlib.h>

_Static_assert((int)TRANSPORT_WAIT == (int)AMQP_PRIVATE_STATUS_SOCKET_NEEDREAD,
               "it is rabbitmq-c's own status");

enum {
    /* Only a broker that asks for answers and never reads them gets this far. */
    MAX_UNSENT_BYTES = 64 * 1024,
};

enum stage {
    STAGE_DIALLING,
    STAGE_SHAKING_HANDS,
    STAGE_OPEN,
};

struct transport {
    struct amqp_socket_t_ base;
    const struct credentials *credentials;
    bool use_tls;
    bool avoids_pss;
    enum stage stage;
    struct dial dial;
    struct tls *tls;
    struct buffer unsent;
    struct error *error;
};

static enum progress advance(struct transport *transport, const char *host, uint16_t port,
                             struct error *error)
{
    enum progress progress = PROGRESS_DONE;
    if (transport->stage == STAGE_DIALLING)
        progress = dial_step(&transport->dial, host, port, error);
    if (progress != PROGRESS_DONE || !transport->use_tls)
        return progress;
    transport->stage = STAGE_SHAKING_HANDS;
    if (!transport->tls)
        transport->tls =
            tls_open(transport->dial.fd, transport->credentials, host, !transport->avoids_pss);
    if (transport->tls)
        return tls_handshake(transport->tls, error);
    error_set(error, EX_OSERR, "out of memory");
    return PROGRESS_FAILED;
}

static int close_socket(void *self, amqp_socket_close_enum force)
{
    struct transport *transport = self;
    tls_close(transport->tls, force == AMQP_SC_NONE && transport->stage == STAGE_OPEN);
    transport->tls = NULL;
    transport->stage = STAGE_DIALLING;
    dial_close(&transport->dial);
    return AMQP_STATUS_OK;
}

static int open_socket(void *self, const char *host, int port, const struct timeval *timeout)
{
    (void)timeout;
    struct transport *transport = self;
    struct error failure;
    enum progress progress = advance(transport, host, (uint16_t)port, &failure);
    if (transport->tls && tls_refused_pss(transport->tls) && !transport->avoids_pss) {
        transport->avoids_pss = true;
        close_socket(transport, AMQP_SC_FORCE);
        progress = advance(transport, host, (uint16_t)port, &failure);
    }
    if (progress == PROGRESS_WAITING)
        return TRANSPORT_WAIT;
    if (progress == PROGRESS_FAILED) {
        *transport->error = failure;
        return AMQP_STATUS_SOCKET_ERROR;
    }
    transport->stage = STAGE_OPEN;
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
                                   : plain_read(transport->dial.fd, bytes, size, transport->error);
    return count > 0 ? count : count ? AMQP_STATUS_SOCKET_ERROR : TRANSPORT_WAIT;
}

static int get_descriptor(void *self)
{
    return ((struct transport *)self)->dial.fd;
}

static void delete_socket(void *self)
{
    struct transport *transport = self;
    close_socket(transport, transport->error->code ? AMQP_SC_FORCE : AMQP_SC_NONE);
    buffer_free(&transport->unsent);
    free(transport);
}

amqp_socket_t *transport_attach(amqp_connection_state_t state,
                                const struct credentials *credentials, bool use_tls,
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
        .use_tls = use_tls,
        .dial = DIAL_IDLE,
        .error = error,
    };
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
                                       : plain_write(transport->dial.fd, rest, transport->error);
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
    if (transport->stage == STAGE_DIALLING) {
        dial_watch(&transport->dial, poller);
        return;
    }
    bool writing = transport->unsent.size || (transport->tls && tls_wants_to_write(transport->tls));
    poller_watch(poller, transport->dial.fd, writing ? POLLIN | POLLOUT : POLLIN);
}

enum link_stage transport_stage(const amqp_socket_t *socket)
{
    const struct transport *transport = (const struct transport *)socket;
    if (transport->stage != STAGE_DIALLING)
        return transport->stage == STAGE_OPEN ? LINK_LOGIN : LINK_TLS;
    return transport->dial.resolution.count ? LINK_TCP : LINK_DNS;
}
