#include "office/broker_client.h"

#include "platform/clock.h"

static bool take(struct errand *errand, const struct frame *frame, struct error *error)
{
    struct channel *channel =
        frame->channel == errand->sender.number ? &errand->sender : &errand->consumer.channel;
    bool has_feed = channel != &errand->sender && errand->consumer.feed;
    if ((has_feed ? consumer_take(&errand->consumer, frame) : channel_take(channel, frame)) !=
        CHANNEL_LOST)
        return true;
    *error = channel->error;
    /* It stays closed until it is prepared again. */
    channel->topology.destination = NULL;
    return false;
}

static void pump(struct channel *channel, struct poller *poller)
{
    if (channel->topology.destination) {
        channel_pump(channel);
        channel_watch(channel, poller);
    }
}

/* Reading could only add to what is unsent, so the broker has to wait. */
static bool catch_up(struct connection *connection, int64_t end_ms)
{
    while (!connection_has_room(connection) && !connection->error.kind)
        if (!poller_await(amqp_get_sockfd(connection->amqp), POLLOUT, 1000) &&
            clock_uptime_ms() >= end_ms)
            return false;
    return true;
}

bool errand_next(struct errand *errand, struct frame *frame, int64_t end_ms, struct error *error)
{
    struct connection *connection = &errand->connection;
    while (catch_up(connection, end_ms)) {
        if (connection_read(connection, frame))
            return take(errand, frame, error);

        struct poller poller;
        poller_reset(&poller);
        pump(&errand->consumer.channel, &poller);
        pump(&errand->sender, &poller);
        connection_flush(connection);
        if (connection->error.kind) {
            *error = connection->error;
            return FAIL_WITHIN(error, "lost the connection to %s",
                               url_endpoint(connection->url).text);
        }
        if (connection->blocked[0])
            return FAIL(error, ERROR_TRY_LATER, "the broker takes no messages for now: %s",
                        connection->blocked);
        if (clock_uptime_ms() >= end_ms)
            break;
        poller_wake_by(&poller, end_ms);
        connection_watch(connection, &poller);
        poller_sleep(&poller);
    }
    return FAIL(error, ERROR_TRY_LATER, "the broker has not answered in time");
}

bool errand_prepare(struct errand *errand, struct channel *channel, const struct topology *topology,
                    struct error *error)
{
    channel->topology = *topology;
    channel_prepare_again(channel);
    for (struct frame frame; channel->state != CHANNEL_READY;)
        if (!errand_next(errand, &frame, INT64_MAX, error))
            return false;
    return true;
}

bool errand_count_messages(struct errand *errand, const char *queue, uint32_t *count,
                           struct error *error)
{
    DECLARE(channel_declarer(&errand->consumer.channel), DECLARE_QUEUE, DECLARE_CHECK, queue,
            .is_answered = true);
    struct frame frame;
    while (errand_next(errand, &frame, clock_uptime_ms() + ERRAND_PATIENCE_MS, error)) {
        if (frame.method == AMQP_QUEUE_DECLARE_OK_METHOD) {
            *count = ((const amqp_queue_declare_ok_t *)frame.fields)->message_count;
            return true;
        }
    }
    return false;
}
