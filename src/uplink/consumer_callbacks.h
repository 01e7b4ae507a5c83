/* How a consumer hands deliveries to their owner, and asks what the owner wants of the broker. */
#ifndef TARRY_UPLINK_CONSUMER_CALLBACKS_H
#define TARRY_UPLINK_CONSUMER_CALLBACKS_H

#include "uplink/delivery.h"

/* The count of a queue that the login may not check. */
#define CONSUMER_COUNT_UNKNOWN UINT32_MAX

struct consumer_requests {
    bool has_acks;
    uint16_t prefetch;     /* how many deliveries may be unacknowledged; with 0 it unsubscribes */
    bool wants_counts;     /* of the queue, now and then while it is unsubscribed */
    bool wants_redelivery; /* all that is not acknowledged should come again */
};

/* Whether the broker copies each cancel notice into a queue of its own. */
enum cancel_queue_state {
    CANCEL_QUEUE_WORKS,
    CANCEL_QUEUE_IS_NEW, /* it has no copies of the notices that were already waiting */
    CANCEL_QUEUE_IS_MISSING,
};

struct consumer_callbacks {
    void *owner;

    /* A delivery comes piece by piece, so that it need not fit in RAM. Spans last for one call. */
    void (*begin_delivery)(void *owner, const struct delivery *delivery);
    void (*add_body)(void *owner, struct span part);
    void (*end_delivery)(void *owner);

    /* The rest are all NULL for an owner that acknowledges nothing. */

    /* So many messages were in the queue, while it was unsubscribed or just before it subscribed.
     */
    void (*take_count)(void *owner, uint32_t waiting_count);
    /* The broker has taken back all that was not acknowledged. */
    void (*end_subscription)(void *owner);
    struct consumer_requests (*requests)(const void *owner);
    /* Hands over up to `most` tags to acknowledge, and returns their number. */
    size_t (*take_acks)(void *owner, uint64_t *tags, size_t most);
    /* Whether commands have stepped aside, and still wait. Only their queue's owner has this. */
    void (*set_has_stuck)(void *owner, bool has_stuck);
    /* Only the owner of the cancel queue has this. */
    void (*take_cancel_queue_state)(void *owner, enum cancel_queue_state state);
};

#endif
