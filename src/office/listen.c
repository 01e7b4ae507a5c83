#include "office/listen.h"

#include "uplink/consumer.h"

static bool consume(struct broker_client *client, const struct listener *listener,
                    struct error *error)
{
    struct consumer consumer;
    const struct consumer_services services = {.connection = broker_client_connection(client),
                                               .channel =
                                                   broker_client_channel(client, CLIENT_READER),
                                               .callbacks = &listener->callbacks};
    consumer_open(&consumer, &services);
    while (!listener->is_done(listener->callbacks.owner)) {
        consumer_pump(&consumer, true);
        struct broker_event event;
        if (broker_client_wait(client, &event, INT64_MAX, error) != WAIT_EVENT)
            return false;
        consumer_take(&consumer, event.channel_event, &event.frame);
        if (event.frame.method == AMQP_BASIC_CONSUME_OK_METHOD)
            listener->has_subscribed(listener->callbacks.owner);
    }
    return true;
}

bool listen_to_destination(struct broker_client *client, const struct destination *destination,
                           const char *key, bool may_declare, const struct listener *listener,
                           struct error *error)
{
    struct name queue = destination_name(destination, ".listen-%s", message_make_id().text);
    char *keys[] = {(char *)key, NULL};
    const struct channel_plan plan = {
        .topology = {.destination = destination,
                     .queue = queue.text,
                     .keys = keys,
                     .temporary = true},
        .may_declare = may_declare,
        .tries_own_settings = destination_parks(destination),
    };
    /* It declares the scheme only if a check finds a part of it missing. */
    const struct channel_memory memory = {.has_declared = true};
    bool is_done = broker_client_prepare(client, CLIENT_READER, plan, memory, error);
    if (is_done)
        is_done = consume(client, listener, error);
    broker_client_release(client, CLIENT_READER);
    return is_done;
}
