#include "office/prune.h"

#include "delay/ladder.h"

/* A quorum queue cannot be deleted on the condition that it is empty, so this asks first. */
static bool prune_queue(struct broker_client *client, const struct ladder_queue *queue,
                        struct prune_counts *counts, struct error *error)
{
    struct channel *channel = broker_client_channel(client, CLIENT_READER);
    uint32_t count;
    if (!broker_client_prepare_again(client, CLIENT_READER, error))
        return false;
    if (!broker_client_count_messages(client, queue->name.text, &count, error))
        return error->kind == ERROR_BROKER_LACKS;
    if (count)
        counts->is_unfinished = true;
    if (count || queue->is_used)
        return true;
    channel_send(
        channel, AMQP_QUEUE_DELETE_METHOD,
        &(amqp_queue_delete_t){.queue = amqp_cstring_bytes(queue->name.text), .nowait = true});
    counts->deleted_count++;
    return broker_client_prepare_again(client, CLIENT_READER, error);
}

bool prune_ladder(struct broker_client *client, const struct destination *destination,
                  struct prune_counts *counts, struct error *error)
{
    if (!broker_client_prepare_empty(client, CLIENT_READER, error))
        return false;
    struct ladder_queue queue = ladder_drain_queue(destination);
    if (!prune_queue(client, &queue, counts, error))
        return false;
    /* A message goes down the levels, and would skip a queue that has been deleted below it. */
    for (int level = LADDER_LEVELS - 1; level >= 0 && !counts->is_unfinished; level--) {
        for (int digit = 1; digit <= ladder_top_digit(level); digit++) {
            queue = ladder_wait_queue(destination, level, digit);
            if (!prune_queue(client, &queue, counts, error))
                return false;
        }
    }
    return true;
}
