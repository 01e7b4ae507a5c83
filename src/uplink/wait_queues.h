/* With scheme = queues, this proves that confirmed messages will outlive their delay.
 *
 * A wait queue expires a little after its TTL, and publishing does not renew it. So messages go in
 * rounds: declare each queue once, publish, await the confirms, and then declare the queues again
 * passively. That both renews a queue and shows that it is still there. */
#ifndef TARRY_UPLINK_WAIT_QUEUES_H
#define TARRY_UPLINK_WAIT_QUEUES_H

#include "amqp/channel.h"

enum {
    WAIT_QUEUES_IN_A_ROUND = 16,
};

struct wait_queue {
    int64_t wait_ms;
    int64_t expires_ms; /* at the earliest */
    bool is_proved;
    struct name name;
};

/* The wait queues of one round. */
struct wait_queues {
    unsigned count;
    int64_t started_ms;
    struct wait_queue queues[WAIT_QUEUES_IN_A_ROUND];
};

void wait_queues_reset(struct wait_queues *round);
/* Whether a round that has begun may take a further message. */
bool wait_queues_take_more(const struct wait_queues *round, int64_t now_ms);
/* Returns the queue's place in the round, and declares it if it is new there. */
unsigned wait_queues_add(struct wait_queues *round, struct channel *channel,
                         const struct destination *destination, struct span key, int64_t wait_ms,
                         int64_t now_ms);

/* Call it after the confirms. A queue that is gone closes the channel. Otherwise the broker answers
 * a barrier. */
void wait_queues_check(struct wait_queues *round, struct channel *channel, int64_t now_ms);
/* Takes that answer. A late one proves nothing: another producer may have made the queue anew. */
void wait_queues_take_answer(struct wait_queues *round, int64_t now_ms);

#endif
