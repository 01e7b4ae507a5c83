#include "office/errand.h"

#include "delay/ladder.h"
#include "office/broker_client.h"
#include "runtime/report.h"

#include <stdlib.h>

static bool connect_to_any(struct connection *connection, const struct credentials *credentials,
                           struct error *error)
{
    const struct url_list *urls = &credentials->config.broker.urls;
    for (size_t i = 0;; i++) {
        connection_start(connection, credentials, &urls->items[i]);
        while (!connection_is_open(connection) && !connection->error.kind) {
            struct frame frame;
            struct poller poller;
            poller_reset(&poller);
            connection_watch(connection, &poller);
            poller_sleep(&poller);
            connection_read(connection, &frame);
            connection_flush(connection);
        }
        if (!connection->error.kind)
            return true;
        *error = connection->error;
        error_prefix(error, "cannot connect to %s", url_endpoint(connection->url).text);
        if (i + 1 == urls->count)
            return false;
        report("%s", error_describe(error).text);
        connection_free(connection);
    }
}

bool errand_open(struct errand **errand, const struct credentials *credentials, struct error *error)
{
    *errand = calloc(1, sizeof **errand);
    if (!*errand)
        return FAIL_MEMORY(error);
    struct connection *connection = &(*errand)->connection;
    (*errand)->consumer.channel = (struct channel){.connection = connection, .number = 1};
    (*errand)->sender = (struct channel){.connection = connection, .number = 2, .confirms = true};
    return connect_to_any(connection, credentials, error);
}

void errand_close(struct errand *errand)
{
    if (!errand)
        return;
    connection_close(&errand->connection);
    connection_free(&errand->connection);
    free(errand);
}

const struct url *errand_url(const struct errand *errand)
{
    return errand->connection.url;
}

enum connect_stage errand_stage(const struct errand *errand)
{
    return errand->connection.error.kind ? errand->connection.furthest_stage : CONNECT_LOGIN;
}

bool errand_declare(struct errand *errand, const struct topology *topology, bool *differs,
                    struct error *error)
{
    struct channel *channel = &errand->consumer.channel;
    channel->may_declare = channel->insists = true;
    channel->memory = (struct channel_memory){0};
    bool declared = errand_prepare(errand, channel, topology, error);
    *differs = channel->memory.differs;
    return declared;
}

bool errand_inspect(struct errand *errand, const struct topology *topology, bool *skips_wait_queues,
                    struct error *error)
{
    struct channel *channel = &errand->consumer.channel;
    channel->may_declare = false;
    channel->memory = (struct channel_memory){0};
    if (!errand_prepare(errand, channel, topology, error))
        return false;
    if (topology->destination->scheme != SCHEME_LADDER || topology->queue)
        return true;
    ladder_check_queues(topology->destination, channel_declarer(channel));
    if (!errand_prepare(errand, channel, topology, error))
        return false;
    /* For a probe that follows. */
    errand->sender.memory = channel->memory;
    *skips_wait_queues = channel->memory.scope > CHECK_WAIT_QUEUES;
    return true;
}

bool errand_listen(struct errand *errand, const struct topology *topology,
                   struct listener *listener, struct error *error)
{
    struct consumer *consumer = &errand->consumer;
    consumer->channel.may_declare = errand->connection.credentials->config.broker.declare;
    consumer->channel.insists = destination_parks(topology->destination);
    consumer->channel.memory.has_declared = true;
    consumer->feed = &listener->feed;
    if (!errand_prepare(errand, &consumer->channel, topology, error))
        return false;

    while (!listener->is_done(listener->feed.context)) {
        struct frame frame;
        consumer_pump(consumer, true);
        if (!errand_next(errand, &frame, INT64_MAX, error))
            return false;
        if (frame.method == AMQP_BASIC_CONSUME_OK_METHOD)
            listener->ready(listener->feed.context);
    }
    return true;
}
