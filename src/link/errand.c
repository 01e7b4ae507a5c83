#include "link/errand.h"

#include "base/report.h"
#include "link/consumer.h"

static void sleep_until_due(const struct connection *connection, const struct channel *channel)
{
    struct poller poller;
    poller_reset(&poller);
    connection_watch(connection, &poller);
    if (channel)
        channel_watch(channel, &poller);
    poller_sleep(&poller);
}

/* Tries each URL once. Leaves `connection` to be freed in any case. */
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
    return listener ? listener->is_done(listener->sink.context)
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
                listener->ready(listener->sink.context);
        }
        if (connection->error.code) {
            *error = connection->error;
            return FAIL_WITHIN(error, "lost the connection to %s",
                               url_endpoint(connection->url).text);
        }
    }
    return true;
}

bool errand_declare(const struct credentials *credentials, const struct topology *topology,
                    bool *differs, struct error *error)
{
    struct connection connection;
    struct consumer consumer = {
        .channel = {&connection, 1, *topology, .may_declare = true, .must_declare = true,
                    .insists = true},
    };
    bool declared = connect_to_any(&connection, credentials, error) && run(&consumer, NULL, error);
    *differs = consumer.channel.differs;
    connection_close(&connection);
    connection_free(&connection);
    return declared;
}

bool errand_listen(const struct credentials *credentials, const struct topology *topology,
                   const struct listener *listener, struct error *error)
{
    struct connection connection;
    struct consumer consumer = {
        .channel = {&connection, 1, *topology, .may_declare = credentials->config.declare},
        .sink = listener->sink,
    };
    bool done = connect_to_any(&connection, credentials, error) && run(&consumer, listener, error);
    connection_close(&connection);
    connection_free(&connection);
    return done;
}
