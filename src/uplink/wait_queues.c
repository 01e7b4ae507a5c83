#include "uplink/wait_queues.h"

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

unsigned batch_add(struct batch *batch, struct channel *channel, struct span key, int64_t wait_ms)
{
    const struct destination *destination = channel->topology.destination;
    struct name name = queues_queue_name(destination, key, wait_ms);
    for (unsigned place = 0; place < batch->queue_count; place++)
        if (strcmp(batch->queues[place].name.text, name.text) == 0)
            return place;

    int64_t now_ms = clock_uptime_ms();
    if (!batch->queue_count)
        batch->started_ms = now_ms;
    queues_declare_queue(destination, key, wait_ms, channel_declarer(channel));
    batch->queues[batch->queue_count] =
        (struct wait_queue){wait_ms, now_ms + queues_lifetime_ms(wait_ms), false, name};
    return batch->queue_count++;
}

void batch_check(struct batch *batch, struct channel *channel)
{
    struct declarer declarer = channel_declarer(channel);
    for (unsigned place = 0; place < batch->queue_count; place++) {
        struct wait_queue *queue = &batch->queues[place];
        /* Confirmed this soon, its messages are out before it can expire. */
        queue->is_proved = clock_uptime_ms() + queue->wait_ms < queue->expires_ms;
        DECLARE(declarer, DECLARE_QUEUE, DECLARE_CHECK, .name = queue->name.text,
                .is_answered = true);
    }
    channel_send_barrier(channel);
    batch->is_being_checked = true;
}

void batch_take_answer(struct batch *batch)
{
    for (unsigned place = 0; place < batch->queue_count; place++)
        batch->queues[place].is_proved |= clock_uptime_ms() < batch->queues[place].expires_ms;
}
