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
    int64_t end_ms; /* the uptime at which to stop, or INT64_MAX */
    /* A delivery that the link cuts short gets no end_delivery(). */
    struct consumer_callbacks callbacks;
    bool (*is_done)(const void *owner); /* gets the owner of the callbacks */
    /* If it is set, it is called in place of logging the first subscription. It gets that too. */
    bool (*begin)(void *owner, struct error *error);
};

/* Consumes until the listener is done or its time is up, and logs each subscription and each loss.
 * It fails if the first connection does, if the broker denies it access, or if it is not subscribed
 * when the time is up. */
bool listen_run(const struct listener *listener, const struct config *config,
                const struct credentials *credentials, struct error *error);

#endif
