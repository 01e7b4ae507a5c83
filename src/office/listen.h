/* Watches the messages that reach a destination, through a queue that ends with the connection. If
 * the connection is lost, it makes another, and misses what reaches the destination in between. */
#ifndef TARRY_OFFICE_LISTEN_H
#define TARRY_OFFICE_LISTEN_H

#include "config/config.h"
#include "net/credentials.h"
#include "uplink/consumer_callbacks.h"

struct listener {
    const struct destination *destination;
    const char *key;
    /* If the broker has this stream and lets the login read it, it takes the place of the queue.
     * Nothing is then missed between two connections, but a message may come twice. */
    const struct name *stream;
    int64_t end_ms; /* the uptime at which to stop, or INT64_MAX */
    /* A delivery that the link cuts short gets no end_delivery(). */
    struct consumer_callbacks callbacks;

    void *owner; /* of the next two */
    bool (*is_done)(const void *owner);
    /* If it is set, it is called in place of logging the first subscription. */
    bool (*begin)(void *owner, struct error *error);
};

/* Consumes until the listener is done or its time is up, and logs each subscription and each loss.
 * It fails if the first connection does, if the broker denies it access, or if it is not subscribed
 * when the time is up. */
bool listen_run(const struct listener *listener, const struct config *config,
                const struct credentials *credentials, struct error *error);

#endif
