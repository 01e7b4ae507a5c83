#include "office/probe.h"

#include "uplink/router.h"

enum {
    PATIENCE_MS = 10000,
};

static bool start_watching(struct broker_client *client, const struct destination *destination,
                           struct span key, struct error *error)
{
    struct name queue = destination_name(destination, WATCHER_INFIX "%s", message_make_id().text);
    char *keys[] = {(char *)key.data, NULL};
    /* It watches the destination itself, unless a queue there would keep other messages from being
     * parked. */
    struct destination watched = *destination;
    watched.park = destination->type == EXCHANGE_FANOUT;
    const struct channel_plan plan = {
        .topology = {.destination = &watched,
                     .queue = queue.text,
                     .keys = keys,
                     .temporary = true,
                     .is_queue_alone = true},
    };
    const struct channel_memory no_memory = {0};
    if (!broker_client_prepare(client, CLIENT_READER, plan, no_memory, error))
        return false;
    channel_send_consume(broker_client_channel(client, CLIENT_READER), queue.text);
    return broker_client_prepare_empty(client, CLIENT_READER, error);
}

static bool is_arrival(const struct frame *frame, const struct message *probe)
{
    const amqp_basic_properties_t *properties = frame->properties;
    return properties && properties->_flags & AMQP_BASIC_MESSAGE_ID_FLAG &&
           span_equals(span_from_amqp(properties->message_id), probe->id);
}

static bool await_outcome(struct broker_client *client, const struct message *probe,
                          bool is_watched, struct error *error)
{
    int64_t end_ms = broker_client_now_ms(client) + probe->delay_ms + PATIENCE_MS;
    bool is_confirmed = false;
    struct frame frame;
    while (broker_client_next(client, &frame, end_ms, error)) {
        if (frame.method == AMQP_BASIC_RETURN_METHOD)
            return FAIL(error, ERROR_UNAVAILABLE, "a binding of the delay scheme is missing");
        if (frame.method == AMQP_BASIC_NACK_METHOD)
            return FAIL(error, ERROR_UNAVAILABLE, "a queue has rejected the probe");
        if (frame.method == AMQP_BASIC_ACK_METHOD)
            is_confirmed = true;
        if (is_watched ? is_arrival(&frame, probe) : is_confirmed)
            return true;
    }
    if (is_confirmed)
        error_prefix(error, "the probe was confirmed, and has not arrived");
    return false;
}

bool probe_send(struct broker_client *client, const struct destination *destination,
                struct channel_memory memory, struct message *probe, int64_t *measured_ms,
                struct error *error)
{
    bool is_watched = start_watching(client, destination, probe->key, error);
    if (!is_watched && !error_is_denial(error))
        return false;
    const struct channel_plan plan = {
        .topology = {.destination = destination, .is_queue_alone = true}};
    if (!broker_client_prepare(client, CLIENT_SENDER, plan, memory, error))
        return false;

    probe->accepted.uptime_ms = broker_client_now_ms(client);
    router_send_one(broker_client_channel(client, CLIENT_SENDER), destination,
                    broker_client_origin(client), probe);
    if (!await_outcome(client, probe, is_watched, error))
        return false;
    *measured_ms = is_watched ? broker_client_now_ms(client) - probe->accepted.uptime_ms : -1;
    return true;
}
