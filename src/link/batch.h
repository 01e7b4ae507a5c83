/* Proof, in the scheme `queues`, that confirmed messages will outlive their delay.
 *
 * A wait queue expires a little after its TTL, and publishing does not renew it. So messages go in
 * batches: declare each queue once, publish, await the confirms, and then declare again passively,
 * which both renews a queue and shows that it is still there. */
#ifndef TARRY_LINK_BATCH_H
#define TARRY_LINK_BATCH_H

#include "link/channel.h"

enum {
    BATCH_MAX_QUEUES = 16,
};

struct batch {
    size_t queue_count;
    int64_t started_ms;
    int64_t safe_until_ms; /* no queue of the batch can have expired before this */
    bool is_being_checked;
    struct name queues[BATCH_MAX_QUEUES];
};

void batch_reset(struct batch *batch);
bool batch_takes_more(const struct batch *batch);
/* Returns the name of the queue, which it declares if it is new to the batch. */
const char *batch_add(struct batch *batch, struct channel *channel, struct span key,
                      int64_t wait_ms);

/* A queue that is gone closes the channel. Otherwise the barrier's answer comes. */
void batch_check(struct batch *batch, struct channel *channel);
/* After that answer. A late one proves nothing: another producer may have made the queue anew. */
bool batch_is_proved(const struct batch *batch);

#endif
