/* Consumes the queue of one channel. It hands each delivery to its owner's callbacks, and sends the
 * acknowledgements that the owner allows.
 *
 *   state        event                                               next state
 *   IDLE         the channel is ready, and deliveries are wanted     SUBSCRIBING
 *   SUBSCRIBING  the broker tells the queue's length, or consume-ok  CONSUMING
 *   CONSUMING    basic.cancel, because the queue was deleted         CANCELLED
 *   SUBSCRIBING, the owner wants redelivery or a larger prefetch,    IDLE, and the
 *   CONSUMING    and all its acknowledgements are sent               channel restarts
 *   CANCELLED    all acknowledgements are sent                       likewise
 *   any          the channel or the connection is closed             IDLE
 */
#ifndef TARRY_UPLINK_CONSUMER_H
#define TARRY_UPLINK_CONSUMER_H

#include "amqp/channel.h"
#include "uplink/consumer_callbacks.h"
#include "uplink/duplicate_id.h"

enum consumer_state {
    CONSUMER_IDLE,
    CONSUMER_SUBSCRIBING,
    CONSUMER_CONSUMING,
    CONSUMER_CANCELLED,
};

/* A delivery is a method frame, a header frame, and then the frames of its body. */
enum delivery_part {
    AWAITING_METHOD,
    AWAITING_HEADER,
    AWAITING_BODY,
};

struct consumer {
    struct connection *connection;
    struct channel *channel;
    struct consumer_callbacks callbacks;
    struct duplicate_id *duplicate_id;
    enum consumer_state state;
    bool has_found_duplicate;

    /* Of the delivery that is arriving. */
    enum delivery_part awaited;
    uint64_t tag;
    bool is_redelivered;
    uint64_t missing_bytes;
    size_t key_size;
    char key[255];
};

/* `duplicate_id` is NULL unless the queue is for this agent alone. */
void consumer_open(struct consumer *consumer, struct connection *connection,
                   struct channel *channel, const struct consumer_callbacks *callbacks,
                   struct duplicate_id *duplicate_id);
/* Call it when the connection is gone. */
void consumer_reset(struct consumer *consumer);

/* `event` is what channel_take() has made of the frame. */
void consumer_take(struct consumer *consumer, enum channel_event event, const struct frame *frame);
/* Call it after channel_pump(). It starts to consume only once `is_wanted` is set. */
void consumer_pump(struct consumer *consumer, bool is_wanted);
void consumer_watch(const struct consumer *consumer, struct poller *poller);

bool consumer_is_idle(const struct consumer *consumer);
/* Returns true once for each time that it has found another agent on its queue. */
bool consumer_take_duplicate(struct consumer *consumer);

#endif
