/* Consumes one queue into a feed. */
#ifndef TARRY_UPLINK_CONSUMER_H
#define TARRY_UPLINK_CONSUMER_H

#include "amqp/channel.h"
#include "uplink/delivery.h"
#include "uplink/duplicate_id.h"

/* With the channel's `prefetch` 0 nothing is acknowledged. */
struct consumer {
    struct channel channel;
    struct feed *feed;
    struct duplicate_id *duplicate_id; /* NULL unless the queue is for this agent alone */
    bool is_consuming;
    bool has_found_duplicate; /* until the owner has reported it */

    /* Of the delivery in hand. */
    uint64_t tag;
    bool is_redelivered;
    uint64_t missing_bytes;
    size_t key_size;
    char key[255];
};

enum channel_event consumer_take(struct consumer *consumer, const struct frame *frame);
/* Starts consuming only once `is_wanted`. */
void consumer_pump(struct consumer *consumer, bool is_wanted);
void consumer_watch(const struct consumer *consumer, struct poller *poller);
/* Its channel or its connection is gone. */
void consumer_reset(struct consumer *consumer);

#endif
