#include "link/batch.h"

#include "delay/queues.h"
#include "platform/clock.h"

#include <string.h>

enum {
    /* A quarter of the least time that a queue outlasts its TTL. */
    OPEN_FOR_MS = 250,
};

void batch_reset(struct batch *batch)
{
    batch->queue_count = 0;
    batch->is_being_checked = false;
}

bool batch_takes_more(const struct batch *batch)
{
    return !batch->queue_count ||
           (!batch->is_being_checked && batch->queue_count < BATCH_MAX_QUEUES &&
            clock_uptime_ms() < batch->started_ms + OPEN_FOR_MS);
}

const char *batch_add(struct batch *batch, struct channel *channel, struct span key,
                      int64_t wait_ms)
{
    const struct destination *destination = channel->topology.destination;
    struct name name = queues_queue_name(destination, key, wait_ms);
    for (size_t i = 0; i < batch->queue_count; i++)
        if (strcmp(batch->queues[i].text, name.text) == 0)
            return batch->queues[i].text;

    int64_t now_ms = clock_uptime_ms();
    int64_t safe_until_ms = now_ms + queues_lifetime_ms(wait_ms);
    if (!batch->queue_count)
        batch->started_ms = now_ms;
    if (!batch->queue_count || safe_until_ms < batch->safe_until_ms)
        batch->safe_until_ms = safe_until_ms;
    queues_declare_queue(destination, key, wait_ms, channel_declarer(channel));
    batch->queues[batch->queue_count] = name;
    return batch->queues[batch->queue_count++].text;
}

void batch_check(struct batch *batch, struct channel *channel)
{
    struct declarer declarer = channel_declarer(channel);
    for (size_t i = 0; i < batch->queue_count; i++)
        DECLARE(declarer, DECLARE_QUEUE, DECLARE_CHECK, .name = batch->queues[i].text,
                .renews = true);
    channel_send_barrier(channel);
    batch->is_being_checked = true;
}

bool batch_is_proved(const struct batch *batch)
{
    return clock_uptime_ms() < batch->safe_until_ms;
}
