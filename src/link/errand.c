#include "link/errand.h"

#include "base/report.h"
#include "link/consumer.h"

#include <stdlib.h>

struct errand {
    struct consumer consumer;
    struct connection connection;
};

static void sleep_until_due(const struct connection *connection, const struct channel *channel)
{
    struct poller poller;
    poller_reset(&poller);
    connection_watch(connection, &poller);
    if (channel)
        channel_watch(channel, &poller);
    poller_sleep(&poller);
}

static bool connect_to_any(struct connection *connection, const struct credentials *credentials,
                           struct error *error)
{
    const struct url_list *urls = &credentials->config.urls;
    for (size_t i = 0;; i++) {
        connection_start(connection, credentials, &urls->items[i]);
        while (!connection_is_open(connection) && !connection->error.code) {
            struct frame frame;
            sleep_until_due(connection, NULL);
            connection_read(connection, &frame);
            connection_flush(connection);
        }
        if (!connection->error.code)
            return true;
        *error = connection->error;
        error_prefix(error, "cannot connect to %s", url_endpoint(connection->url).text);
        if (i + 1 == urls->count)
            return false;
        report("%s", error->text);
        connection_free(connection);
    }
}

static bool is_finished(const struct consumer *consumer, const struct listener *listener)
{
    return listener ? listener->is_done(listener->feed.context)
                    : consumer->channel.state == CHANNEL_READY;
}

/* With no listener, it ends once the channel is ready. */
static bool run(struct consumer *consumer, const struct listener *listener, struct error *error)
{
    struct channel *channel = &consumer->channel;
    struct connection *connection = channel->connection;
    while (!is_finished(consumer, listener)) {
        consumer_pump(consumer, listener != NULL);
        connection_flush(connection);
        sleep_until_due(connection, channel);
        struct frame frame;
        while (!is_finished(consumer, listener) && connection_read(connection, &frame)) {
            if (consumer_take(consumer, &frame) == CHANNEL_LOST) {
                *error = channel->error;
                return false;
            }
            if (listener && frame.method == AMQP_BASIC_CONSUME_OK_METHOD)
                listener->ready(listener->feed.context);
        }
        if (connection->error.code) {
            *error = connection->error;
            return FAIL_WITHIN(error, "lost the connection to %s",
                               url_endpoint(connection->url).text);
        }
    }
    return true;
}

bool errand_open(struct errand **errand, const struct credentials *credentials, struct error *error)
{
    *errand = calloc(1, sizeof **errand);
    if (!*errand)
        return FAIL_MEMORY(error);
    (*errand)->consumer.channel =
        (struct channel){.connection = &(*errand)->connection, .number = 1};
    return connect_to_any(&(*errand)->connection, credentials, error);
}

void errand_close(struct errand *errand)
{
    if (!errand)
        return;
    connection_close(&errand->connection);
    connection_free(&errand->connection);
    free(errand);
}

bool errand_declare(struct errand *errand, const struct topology *topology, bool *differs,
                    struct error *error)
{
    struct channel *channel = &errand->consumer.channel;
    channel->topology = *topology;
    channel->may_declare = channel->must_declare = channel->insists = true;
    channel->differs = false;
    channel_repair(channel);
    bool declared = run(&errand->consumer, NULL, error);
    *differs = channel->differs;
    return declared;
}

bool errand_listen(struct errand *errand, const struct topology *topology,
                   struct listener *listener, struct error *error)
{
    errand->consumer.channel.topology = *topology;
    errand->consumer.channel.may_declare = errand->connection.credentials->config.declare;
    errand->consumer.feed = &listener->feed;
    return run(&errand->consumer, listener, error);
}
