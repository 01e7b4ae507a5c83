#include "delay/ladder.h"
#include "office/broker_client.h"

/* A quorum queue cannot be deleted on the condition that it is empty, so this asks first. */
static bool prune_queue(struct errand *errand, const struct topology *topology,
                        const struct ladder_queue *queue, struct pruning *counts,
                        struct error *error)
{
    struct channel *channel = &errand->consumer.channel;
    uint32_t count;
    if (!errand_prepare(errand, channel, topology, error))
        return false;
    if (!errand_count_messages(errand, queue->name.text, &count, error))
        return channel->state == CHANNEL_CLOSED && channel->close_code == AMQP_NOT_FOUND;
    if (count)
        counts->is_unfinished = true;
    if (count || queue->is_used)
        return true;
    channel_send(
        channel, AMQP_QUEUE_DELETE_METHOD,
        &(amqp_queue_delete_t){.queue = amqp_cstring_bytes(queue->name.text), .nowait = true});
    counts->deleted_count++;
    return errand_prepare(errand, channel, topology, error);
}

bool errand_prune(struct errand *errand, const struct destination *destination,
                  struct pruning *counts, struct error *error)
{
    const struct topology topology = {.destination = destination, .is_queue_alone = true};
    struct ladder_queue queue = ladder_drain_queue(destination);
    if (!prune_queue(errand, &topology, &queue, counts, error))
        return false;
    /* A message goes down the levels, and would skip a queue that has been deleted below it. */
    for (int level = LADDER_LEVELS - 1; level >= 0 && !counts->is_unfinished; level--) {
        for (int digit = 1; digit <= ladder_top_digit(level); digit++) {
            queue = ladder_wait_queue(destination, level, digit);
            if (!prune_queue(errand, &topology, &queue, counts, error))
                return false;
        }
    }
    return true;
}
