/* Consumes one queue, and hands the deliveries to a sink. */
#ifndef TARRY_LINK_CONSUMER_H
#define TARRY_LINK_CONSUMER_H

#include "link/channel.h"
#include "link/delivery.h"

/* With the channel's `prefetch` 0 nothing is acknowledged. With 1, each must be. */
struct consumer {
    struct channel channel;
    struct delivery_sink sink;
    bool is_consuming;
    uint64_t tag; /* of the delivery that is not yet acknowledged, or 0 */
    uint64_t missing_bytes;
    size_t key_size;
    char key[255];
};

enum channel_event consumer_take(struct consumer *consumer, const struct frame *frame);
/* Starts consuming only once `is_wanted`. */
void consumer_pump(struct consumer *consumer, bool is_wanted);
/* Acknowledges or rejects the last delivery, unless its channel has gone meanwhile. */
void consumer_settle(struct consumer *consumer, bool taken);

#endif
