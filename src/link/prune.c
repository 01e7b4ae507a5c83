#include "delay/ladder.h"
#include "link/errand_loop.h"

struct pruner {
    struct errand *errand;
    struct topology topology;
    struct pruning *counts;
    struct error *error;
    bool has_failed;
};

static bool prune_queue(struct pruner *pruner, const char *queue)
{
    struct errand *errand = pruner->errand;
    struct channel *channel = &errand->consumer.channel;
    uint32_t count;
    if (!errand_prepare(errand, channel, &pruner->topology, pruner->error))
        return false;
    /* A quorum queue cannot be deleted on the condition that it is empty, so this asks first. */
    if (!errand_count_messages(errand, queue, &count, pruner->error))
        return channel->state == CHANNEL_CLOSED && channel->close_code == AMQP_NOT_FOUND;
    if (count) {
        pruner->counts->kept_count++;
        return true;
    }
    channel_send(channel, AMQP_QUEUE_DELETE_METHOD,
                 &(amqp_queue_delete_t){.queue = amqp_cstring_bytes(queue), .nowait = true});
    pruner->counts->deleted_count++;
    return errand_prepare(errand, channel, &pruner->topology, pruner->error);
}

static void take_unused(void *context, const struct declaration *declaration)
{
    struct pruner *pruner = context;
    if (!pruner->has_failed)
        pruner->has_failed = !prune_queue(pruner, declaration->name);
}

bool errand_prune(struct errand *errand, const struct destination *destination,
                  struct pruning *counts, struct error *error)
{
    struct pruner pruner = {
        .errand = errand,
        .topology = {.destination = destination, .is_queue_alone = true},
        .counts = counts,
        .error = error,
    };
    ladder_list_unused_queues(destination, (struct declarer){take_unused, &pruner});
    return !pruner.has_failed;
}
