/* Consumes the queue of one channel. It hands each delivery to its owner's callbacks, and sends the
 * acknowledgements that the owner allows. A subscription keeps its prefetch, so it takes a new one
 * to change that.
 *
 *   state          event                                              next state
 *   IDLE           the channel is ready                               RESTING
 *   RESTING        the owner wants deliveries                         SUBSCRIBING
 *   RESTING        the owner wants counts, and one is due             COUNTING
 *   COUNTING       the broker tells the queue's length                RESTING
 *   SUBSCRIBING    the broker tells the queue's length                CONSUMING
 *   CONSUMING      the owner wants another prefetch                   UNSUBSCRIBING
 *   UNSUBSCRIBING  basic.cancel-ok                                    RESTING
 *   any other      basic.cancel, because the queue was deleted        CANCELLED
 *   CANCELLED      all acknowledgements are sent                      IDLE, and the channel
 *   any other      the owner wants redelivery, and all its            restarts
 *                  acknowledgements are sent
 *   any            the channel or the connection is closed            IDLE
 */
#ifndef TARRY_UPLINK_CONSUMER_H
#define TARRY_UPLINK_CONSUMER_H

#include "amqp/channel.h"
#include "uplink/consumer_callbacks.h"
#include "uplink/duplicate_id.h"
#include "uplink/stuck_commands.h"

enum consumer_state {
    CONSUMER_IDLE,
    CONSUMER_RESTING,
    CONSUMER_COUNTING,
    CONSUMER_SUBSCRIBING,
    CONSUMER_CONSUMING,
    CONSUMER_UNSUBSCRIBING,
    CONSUMER_CANCELLED,
};

/* A delivery is a method frame, a header frame, and then the frames of its body. */
enum delivery_part {
    AWAITING_METHOD,
    AWAITING_HEADER,
    AWAITING_BODY,
};

struct consumer_services {
    struct connection *connection;
    struct channel *channel;
    const struct consumer_callbacks *callbacks;
    bool is_shared; /* other agents take from the queue too */
    /* Either of these may be NULL. */
    struct duplicate_id *duplicate_id;
    struct stuck_commands *stuck;
};

struct consumer {
    struct connection *connection;
    struct channel *channel;
    const struct consumer_callbacks *callbacks;
    bool is_shared;
    struct duplicate_id *duplicate_id;
    struct stuck_commands *stuck;

    enum consumer_state state;
    uint16_t prefetch;           /* that the broker has been told */
    unsigned subscription_count; /* makes each consumer tag a new one */
    int64_t next_count_ms;
    bool has_found_duplicate;

    /* Of the delivery that is arriving. */
    enum delivery_part awaited;
    uint64_t tag;
    bool is_redelivered;
    bool is_by_default_exchange;
    uint64_t missing_bytes;
    size_t key_size;
    char key[255];
};

void consumer_open(struct consumer *consumer, const struct consumer_services *services);
/* Call it when the connection is gone. */
void consumer_reset(struct consumer *consumer);

/* `event` is what channel_take() has made of the frame. */
void consumer_take(struct consumer *consumer, enum channel_event event, const struct frame *frame);
/* Call it after channel_pump(). It subscribes only while `is_wanted` is set. */
void consumer_pump(struct consumer *consumer, bool is_wanted);
void consumer_watch(const struct consumer *consumer, bool is_wanted, struct poller *poller);

bool consumer_is_subscribed(const struct consumer *consumer);
/* Whether the broker owes it an answer, or the rest of a delivery. */
bool consumer_is_awaiting(const struct consumer *consumer);
/* Returns true once for each time that it has found another agent on its queue. */
bool consumer_take_duplicate(struct consumer *consumer);

#endif
