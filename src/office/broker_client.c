#include "office/broker_client.h"

#include "net/socket_transport.h"
#include "uplink/channel_numbers.h"

enum {
    READER_CHANNEL = 1,
    SENDER_CHANNEL = 2,
};

int64_t broker_client_now_ms(const struct broker_client *client)
{
    return connection_now_ms(&client->connection);
}

struct origin broker_client_origin(const struct broker_client *client)
{
    return broker_access_origin(&client->access, client->url);
}

struct connection *broker_client_connection(struct broker_client *client)
{
    return &client->connection;
}

struct channel *broker_client_channel(struct broker_client *client, enum client_channel which)
{
    return &client->channels[which];
}

void broker_client_release(struct broker_client *client, enum client_channel which)
{
    client->is_in_use[which] = false;
}

static enum wait_result take_frame(struct broker_client *client, struct broker_event *event,
                                   struct error *error)
{
    /* Those channels are a key screen's, which the caller hands the frame to. */
    if (event->frame.channel >= FIRST_PROBE_CHANNEL) {
        event->channel_event = CHANNEL_NO_EVENT;
        return WAIT_EVENT;
    }
    enum client_channel which =
        event->frame.channel == SENDER_CHANNEL ? CLIENT_SENDER : CLIENT_READER;
    event->channel_event = channel_take(&client->channels[which], &event->frame);
    if (event->channel_event != CHANNEL_FAILED)
        return WAIT_EVENT;
    *error = *channel_error(&client->channels[which]);
    broker_client_release(client, which);
    return WAIT_FAILED;
}

/* Sends what is due, and tells the poller what to wait for. */
static bool pump(struct broker_client *client, struct poller *poller, struct error *error)
{
    struct connection *connection = &client->connection;
    for (enum client_channel which = 0; which < CLIENT_CHANNEL_COUNT; which++) {
        if (client->is_in_use[which]) {
            channel_pump(&client->channels[which]);
            channel_watch(&client->channels[which], poller);
        }
    }
    connection_flush(connection);
    if (connection_error(connection)) {
        *error = *connection_error(connection);
        return FAIL_WITHIN(error,
                           connection_has_logged_in(connection) ? "lost the connection to %s"
                                                                : "cannot connect to %s",
                           url_endpoint(client->url).text);
    }
    if (connection_blocked_reason(connection))
        return FAIL(error, ERROR_BROKER_BLOCKED, "the broker takes no messages for now: %s",
                    connection_blocked_reason(connection));
    connection_watch(connection, poller);
    return true;
}

/* The end of the login is an event too, with an empty frame. */
enum wait_result broker_client_wait(struct broker_client *client, struct broker_event *event,
                                    int64_t end_ms, struct error *error)
{
    struct connection *connection = &client->connection;
    bool had_logged_in = connection_has_logged_in(connection);
    if (end_ms > client->end_ms)
        end_ms = client->end_ms;
    for (;;) {
        struct poller poller;
        poller_reset(&poller);
        if (!connection_has_room(connection) && !connection_error(connection)) {
            /* Reading could only add to what is unsent, so the broker has to wait. */
            connection_watch_for_room(connection, &poller);
        } else if (connection_read(connection, &event->frame)) {
            return take_frame(client, event, error);
        } else if (!pump(client, &poller, error)) {
            return WAIT_FAILED;
        } else if (!had_logged_in && connection_is_open(connection)) {
            *event = (struct broker_event){.channel_event = CHANNEL_NO_EVENT};
            return WAIT_EVENT;
        }
        if (broker_client_now_ms(client) >= end_ms)
            return WAIT_TIMED_OUT;
        poller_wake_by(&poller, end_ms);
        client->access.clock->sleep(&poller);
    }
}

bool broker_client_next(struct broker_client *client, struct frame *frame, int64_t end_ms,
                        struct error *error)
{
    struct broker_event event;
    enum wait_result result = broker_client_wait(client, &event, end_ms, error);
    if (result == WAIT_TIMED_OUT)
        return FAIL(error, ERROR_TRY_LATER, "the broker has not answered in time");
    if (result == WAIT_FAILED)
        return false;
    *frame = event.frame;
    return true;
}

bool broker_client_next_soon(struct broker_client *client, struct frame *frame, struct error *error)
{
    return broker_client_next(client, frame,
                              broker_client_now_ms(client) + BROKER_CLIENT_PATIENCE_MS, error);
}

bool broker_client_await_confirm(struct broker_client *client, size_t body_bytes,
                                 struct error *error)
{
    /* That is enough for a link of 1 KB/s. */
    int64_t end_ms = broker_client_now_ms(client) + BROKER_CLIENT_PATIENCE_MS + (int64_t)body_bytes;
    struct frame frame;
    while (broker_client_next(client, &frame, end_ms, error)) {
        if (frame.method == AMQP_BASIC_RETURN_METHOD)
            return FAIL(error, ERROR_UNAVAILABLE,
                        "a binding of the delay scheme is missing, until tarry setup is run");
        if (frame.method == AMQP_BASIC_NACK_METHOD)
            return FAIL(error, ERROR_TRY_LATER, "a queue has rejected the command");
        if (frame.method == AMQP_BASIC_ACK_METHOD)
            return true;
    }
    return false;
}

bool broker_client_pause(struct broker_client *client, int64_t duration_ms, struct error *error)
{
    int64_t end_ms = broker_client_now_ms(client) + duration_ms;
    struct broker_event event;
    enum wait_result result;
    do {
        result = broker_client_wait(client, &event, end_ms, error);
    } while (result == WAIT_EVENT);
    return result == WAIT_TIMED_OUT;
}

bool broker_client_open_until(struct broker_client *client, const struct config *config,
                              const struct credentials *credentials, int64_t end_ms,
                              struct trouble_log *trouble, struct error *error)
{
    *client = (struct broker_client){
        .access =
            {
                .settings = &config->broker,
                .credentials = credentials,
                .id = config->id,
                .make_transport = socket_transport_new,
                .clock = &system_clock,
            },
        .end_ms = end_ms,
    };
    const struct channel_plan no_plan = {0};
    const struct channel_memory no_memory = {0};
    channel_open(&client->channels[CLIENT_READER], &client->connection, READER_CHANNEL, &no_plan,
                 no_memory);
    channel_open(&client->channels[CLIENT_SENDER], &client->connection, SENDER_CHANNEL, &no_plan,
                 no_memory);

    const struct url_list *urls = &config->broker.urls;
    for (size_t i = 0;; i++) {
        client->url = &urls->items[i];
        broker_access_connect(&client->access, client->url, &client->connection);
        struct frame frame;
        if (broker_client_next(client, &frame, INT64_MAX, error))
            return true;
        if (i + 1 == urls->count || broker_client_now_ms(client) >= end_ms)
            return false;
        trouble_log_add(trouble, error);
        connection_free(&client->connection);
    }
}

bool broker_client_open(struct broker_client *client, const struct config *config,
                        const struct credentials *credentials, struct error *error)
{
    struct trouble_log trouble = {0};
    return broker_client_open_until(client, config, credentials, INT64_MAX, &trouble, error);
}

void broker_client_close(struct broker_client *client)
{
    connection_close(&client->connection);
    connection_free(&client->connection);
}

enum connect_stage broker_client_stage(const struct broker_client *client)
{
    return connection_furthest_stage(&client->connection);
}

bool broker_client_prepare(struct broker_client *client, enum client_channel which,
                           struct channel_plan plan, struct channel_memory memory,
                           struct error *error)
{
    struct channel *channel = &client->channels[which];
    plan.confirms = which == CLIENT_SENDER;
    plan.configured_declare = client->access.settings->declare;
    channel_change_plan(channel, &plan, memory);
    client->is_in_use[which] = true;
    while (!channel_is_ready(channel)) {
        struct frame frame;
        if (!broker_client_next(client, &frame, INT64_MAX, error))
            return false;
    }
    return true;
}

bool broker_client_prepare_to_use(struct broker_client *client, enum client_channel which,
                                  struct topology topology, struct error *error)
{
    struct channel_plan plan = {
        .topology = topology,
        .may_declare = client->access.settings->declare,
        .tries_own_settings = destination_parks(topology.destination),
    };
    const struct channel_memory memory = {.has_declared = true};
    if (broker_client_prepare(client, which, plan, memory, error))
        return true;
    if (!plan.may_declare || !error_is_denial(error))
        return false;
    plan.may_declare = false;
    return broker_client_prepare(client, which, plan, memory, error);
}

bool broker_client_prepare_empty(struct broker_client *client, enum client_channel which,
                                 struct error *error)
{
    const struct channel_plan plan = {.topology = {.is_queue_alone = true}};
    return broker_client_prepare(client, which, plan, (struct channel_memory){0}, error);
}

bool broker_client_prepare_again(struct broker_client *client, enum client_channel which,
                                 struct error *error)
{
    const struct channel *channel = &client->channels[which];
    return broker_client_prepare(client, which, *channel_plan(channel), *channel_memory(channel),
                                 error);
}

bool broker_client_count_messages(struct broker_client *client, const char *queue, uint32_t *count,
                                  struct error *error)
{
    DECLARE(channel_declarer(&client->channels[CLIENT_READER]), .kind = DECLARE_QUEUE,
            .mode = DECLARE_CHECK, .name = queue, .is_answered = true);
    struct frame frame;
    do {
        if (!broker_client_next_soon(client, &frame, error))
            return false;
    } while (frame.method != AMQP_QUEUE_DECLARE_OK_METHOD);
    *count = ((const amqp_queue_declare_ok_t *)frame.fields)->message_count;
    return true;
}
