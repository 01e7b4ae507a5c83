#include "office/parking_watch.h"

#include "delay/timing.h"
#include "uplink/delivery_reader.h"

static bool bind_to(struct parking_watch *watch, const char *suffix, struct error *error)
{
    if (!broker_client_prepare_empty(watch->client, CLIENT_READER, error))
        return false;
    struct declarer declarer =
        channel_declarer(broker_client_channel(watch->client, CLIENT_READER));
    DECLARE(declarer, .kind = DECLARE_QUEUE, .mode = DECLARE_EXCLUSIVE, .name = watch->queue.text,
            .arguments = {{.name = "x-queue-type", .text = "classic"}});
    DECLARE(declarer, .kind = BIND_QUEUE, .name = watch->queue.text,
            .source = destination_name(watch->destination, "%s", suffix).text);
    return broker_client_prepare_again(watch->client, CLIENT_READER, error);
}

void parking_watch_start(struct parking_watch *watch, struct broker_client *client,
                         const struct destination *destination)
{
    *watch = (struct parking_watch){
        .client = client,
        .destination = destination,
        .queue = destination_name(destination, WATCHER_INFIX "%s", message_make_id().text),
    };
    struct error error;
    /* Only `tarry setup` makes the first. Where agents have made the rest, logins may do more. */
    watch->is_watching = bind_to(watch, PARKED_COPIES_SUFFIX, &error) ||
                         (error.kind == ERROR_BROKER_LACKS && bind_to(watch, ".parked", &error));
}

/* A delayed command is routed only when it is due, so an empty message tries its key now. Agents
 * ignore that type, and the queue of a device that is away soon drops it. */
static bool send_probe(const struct parking_watch *watch, const struct message *command)
{
    const struct channel *channel = broker_client_channel(watch->client, CLIENT_SENDER);
    struct name entry = destination_name(watch->destination, ".in");
    amqp_basic_publish_t publish = {.exchange = amqp_cstring_bytes(entry.text),
                                    .routing_key = amqp_from_span(command->key)};
    amqp_basic_properties_t properties = {
        ._flags = AMQP_BASIC_MESSAGE_ID_FLAG | AMQP_BASIC_TYPE_FLAG | AMQP_BASIC_EXPIRATION_FLAG,
        .message_id = amqp_from_span(command->id),
        .type = amqp_cstring_bytes(RESULT_TYPE),
        .expiration = amqp_cstring_bytes("10000"),
    };
    channel_send(channel, AMQP_BASIC_PUBLISH_METHOD, &publish);
    channel_send_properties(channel, &properties, 0);
    struct error unused;
    return broker_client_await_confirm(watch->client, 0, &unused);
}

static bool has_copy(const struct parking_watch *watch, struct span id)
{
    struct error unused;
    uint32_t count;
    if (!broker_client_count_messages(watch->client, watch->queue.text, &count, &unused) || !count)
        return false;
    channel_send_consume(broker_client_channel(watch->client, CLIENT_READER), watch->queue.text);
    struct frame frame;
    while (count && broker_client_next_soon(watch->client, &frame, &unused)) {
        if (frame.type != AMQP_FRAME_HEADER)
            continue;
        if (span_equals(delivery_read(&frame).id, id))
            return true;
        count--;
    }
    return false;
}

bool parking_watch_is_parked(struct parking_watch *watch, const struct message *command)
{
    if (!watch->is_watching)
        return false;
    if (timing_broker_wait_ms(command, command->accepted) > 0 && !send_probe(watch, command))
        return false;
    return has_copy(watch, command->id);
}
