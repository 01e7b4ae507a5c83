/* A stream of bytes to a broker, as the AMQP code sees it. No call waits. The real one is in
 * net/socket_transport.h, and tests have a scripted broker behind the same calls. */
#ifndef TARRY_NET_TRANSPORT_H
#define TARRY_NET_TRANSPORT_H

#include "base/error.h"
#include "base/span.h"
#include "net/certificate_ends.h"
#include "net/progress.h"
#include "platform/poller.h"

#include <sys/types.h>

/* How far a connection has come. Each stage's number is its place in the sequence. */
enum connect_stage {
    CONNECT_DNS = 0,
    CONNECT_TCP = 1,
    CONNECT_PROXY = 2,
    CONNECT_TLS = 3,
    CONNECT_LOGIN = 4, /* the transport is open */
    CONNECT_STAGE_COUNT,
};

/* An implementation puts this first in a structure of its own. */
struct transport {
    const struct transport_calls *calls;
    struct certificate_ends certificate_ends; /* once it is open, if it has TLS */
};

struct transport_calls {
    /* Call it again after each wait, until it is done or has failed. */
    enum progress (*open)(struct transport *transport, struct error *error);
    enum connect_stage (*stage)(const struct transport *transport);
    /* Closes it, so that opening goes on with the host's next address. False if there is none. */
    bool (*try_next_address)(struct transport *transport);
    /* After a failure: whether one side has refused the other's certificate or offer. */
    bool (*was_refused)(const struct transport *transport);

    /* Both return the count, 0 if they would have to wait, or -1. After a write that had to wait,
     * the next one must start with the same bytes. */
    ssize_t (*read)(struct transport *transport, void *bytes, size_t size, struct error *error);
    ssize_t (*write)(struct transport *transport, struct span bytes, struct error *error);
    /* Counts what has come from the network. With TLS, a read gives nothing of a record until all
     * of it has come, which can take longer than a heartbeat. */
    uint64_t (*received_bytes)(const struct transport *transport);
    bool (*is_readable)(const struct transport *transport);
    /* `events` are POLLIN and POLLOUT. The transport adds what it waits for itself. */
    void (*watch)(const struct transport *transport, int events, struct poller *poller);

    /* Adds what it has lately put on the wire to the tally that it was made with. Freeing it does
     * that too. */
    void (*update_tally)(struct transport *transport);

    /* Nothing more will be read, so the peer should be let send as little as possible. */
    void (*stop_reading)(struct transport *transport);
    /* With `politely`, it first says goodbye if that takes no waiting. */
    void (*free)(struct transport *transport, bool politely);
};

#endif
