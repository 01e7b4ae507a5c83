#include "uplink/wait_queues.h"

#include "delay/queues.h"

#include <string.h>

enum {
    /* A quarter of the least time that a queue outlasts its TTL. */
    OPEN_FOR_MS = 250,
};

void wait_queues_reset(struct wait_queues *round)
{
    round->count = 0;
}

bool wait_queues_take_more(const struct wait_queues *round, int64_t now_ms)
{
    return round->count < WAIT_QUEUES_IN_A_ROUND && now_ms < round->started_ms + OPEN_FOR_MS;
}

unsigned wait_queues_add(struct wait_queues *round, struct channel *channel,
                         const struct destination *destination, struct span key, int64_t wait_ms,
                         int64_t now_ms)
{
    struct name name = queues_queue_name(destination, key, wait_ms);
    for (unsigned place = 0; place < round->count; place++)
        if (strcmp(round->queues[place].name.text, name.text) == 0)
            return place;

    if (!round->count)
        round->started_ms = now_ms;
    queues_declare_queue(destination, key, wait_ms, channel_declarer(channel));
    round->queues[round->count] = (struct wait_queue){
        .wait_ms = wait_ms, .expires_ms = now_ms + queues_lifetime_ms(wait_ms), .name = name};
    return round->count++;
}

void wait_queues_check(struct wait_queues *round, struct channel *channel, int64_t now_ms)
{
    struct declarer declarer = channel_declarer(channel);
    for (unsigned place = 0; place < round->count; place++) {
        struct wait_queue *queue = &round->queues[place];
        /* If its messages were confirmed this soon, they are out before it can expire. */
        queue->is_proved = now_ms + queue->wait_ms < queue->expires_ms;
        DECLARE(declarer, .kind = DECLARE_QUEUE, .mode = DECLARE_CHECK, .name = queue->name.text,
                .is_answered = true);
    }
    channel_send_barrier(channel);
}

void wait_queues_take_answer(struct wait_queues *round, int64_t now_ms)
{
    for (unsigned place = 0; place < round->count; place++)
        if (now_ms < round->queues[place].expires_ms)
            round->queues[place].is_proved = true;
}
