/* Proof, in the scheme `queues`, that confirmed messages will outlive their delay.
 *
 * A wait queue expires a little after its TTL, and publishing does not renew it. So messages go in
 * batches: declare each queue once, publish, await the confirms, and then declare again passively,
 * which both renews a queue and shows that it is still there. */
#ifndef TARRY_UPLINK_WAIT_QUEUES_H
#define TARRY_UPLINK_WAIT_QUEUES_H

#include "amqp/channel.h"

enum {
    BATCH_MAX_QUEUES = 16,
};

struct wait_queue {
    int64_t wait_ms;
    int64_t expires_ms; /* at the earliest */
    bool is_proved;
    struct name name;
};

struct batch {
    unsigned queue_count;
    int64_t started_ms;
    bool is_being_checked;
    struct wait_queue queues[BATCH_MAX_QUEUES];
};

void batch_reset(struct batch *batch);
bool batch_takes_more(const struct batch *batch);
/* Returns the queue's place in the batch, and declares it if it is new there. */
unsigned batch_add(struct batch *batch, struct channel *channel, struct span key, int64_t wait_ms);
/* After the confirms. A queue that is gone closes the channel; otherwise a barrier is answered. */
void batch_check(struct batch *batch, struct channel *channel);
/* On that answer. A late one proves nothing: another producer may have made the queue anew. */
void batch_take_answer(struct batch *batch);

#endif
