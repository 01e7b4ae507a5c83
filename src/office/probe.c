#include "office/broker_client.h"
#include "platform/clock.h"
#include "uplink/route.h"

enum {
    PATIENCE_MS = 10000,
};

static bool start_watching(struct errand *errand, const struct topology *watcher,
                           struct error *error)
{
    struct channel *channel = &errand->consumer.channel;
    channel->may_declare = false;
    if (!errand_prepare(errand, channel, watcher, error))
        return false;
    channel_send_consume(channel, watcher->queue);
    return errand_prepare(
        errand, channel,
        &(struct topology){.destination = watcher->destination, .is_queue_alone = true}, error);
}

static bool is_arrival(const struct frame *frame, const struct message *probe)
{
    const amqp_basic_properties_t *properties = frame->properties;
    return properties && properties->_flags & AMQP_BASIC_MESSAGE_ID_FLAG &&
           span_equals(span_from_amqp(properties->message_id), probe->id);
}

static bool await_outcome(struct errand *errand, const struct message *probe, bool is_watched,
                          struct error *error)
{
    int64_t end_ms = clock_uptime_ms() + probe->delay_ms + PATIENCE_MS;
    bool is_confirmed = false;
    for (struct frame frame; errand_next(errand, &frame, end_ms, error);) {
        if (frame.method == AMQP_BASIC_RETURN_METHOD)
            return FAIL(error, ERROR_UNAVAILABLE, "a binding of the delay scheme is missing");
        if (frame.method == AMQP_BASIC_NACK_METHOD)
            return FAIL(error, ERROR_UNAVAILABLE, "a queue has rejected the probe");
        is_confirmed |= frame.method == AMQP_BASIC_ACK_METHOD;
        if (is_watched ? is_arrival(&frame, probe) : is_confirmed)
            return true;
    }
    return is_confirmed && FAIL_WITHIN(error, "the probe was confirmed, and has not arrived");
}

bool errand_probe(struct errand *errand, struct message *probe, int64_t *measured_ms,
                  struct error *error)
{
    const struct destination *destination =
        &errand->connection.credentials->config.destinations[probe->target];
    struct name queue = destination_name(destination, ".listen-%s", message_make_id().text);
    char *keys[] = {(char *)probe->key.data, NULL};
    /* At the destination itself, unless its queue would there keep other messages from being
     * parked. */
    struct destination watched = *destination;
    watched.park = destination->type == EXCHANGE_FANOUT;
    bool is_watched = start_watching(errand,
                                     &(struct topology){.destination = &watched,
                                                        .queue = queue.text,
                                                        .keys = keys,
                                                        .temporary = true,
                                                        .is_queue_alone = true},
                                     error);
    if (!is_watched && error->kind != ERROR_FORBIDDEN)
        return false;
    if (!errand_prepare(errand, &errand->sender,
                        &(struct topology){.destination = destination, .is_queue_alone = true},
                        error))
        return false;

    struct batch batch;
    batch_reset(&batch);
    probe->accepted.uptime_ms = clock_uptime_ms();
    route_message(&errand->sender, &(struct ladder_checks){0}, &batch, probe, probe->accepted);
    bool is_done = await_outcome(errand, probe, is_watched, error);
    errand->consumer.channel.topology.destination = destination;
    *measured_ms = is_watched ? clock_uptime_ms() - probe->accepted.uptime_ms : -1;
    return is_done;
}
