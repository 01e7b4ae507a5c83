/* How a consumer hands deliveries to their owner, and asks what the owner wants of the broker. */
#ifndef TARRY_UPLINK_CONSUMER_CALLBACKS_H
#define TARRY_UPLINK_CONSUMER_CALLBACKS_H

#include "uplink/delivery.h"

struct consumer_requests {
    bool has_acks;
    bool wants_everything; /* deliveries should go on, however many are not acknowledged */
    bool wants_redelivery; /* all that is not acknowledged should come again */
};

struct consumer_callbacks {
    void *owner;

    /* A delivery comes piece by piece, so that it need not fit in RAM. Spans last for one call. */
    void (*begin_delivery)(void *owner, const struct delivery *delivery);
    void (*add_body)(void *owner, struct span part);
    void (*end_delivery)(void *owner);

    /* The rest are all NULL for an owner that acknowledges nothing. */

    /* At least `waiting_count` deliveries were in the queue. It may be called more than once. */
    void (*start_subscription)(void *owner, uint32_t waiting_count);
    /* The broker has taken back all that was not acknowledged. */
    void (*end_subscription)(void *owner);
    struct consumer_requests (*requests)(const void *owner);
    /* Hands over up to `most` tags to acknowledge, and returns their number. */
    size_t (*take_acks)(void *owner, uint64_t *tags, size_t most);
};

#endif
