#include "office/listen.h"

#include "office/broker_client.h"
#include "platform/clock.h"
#include "runtime/report.h"
#include "uplink/consumer.h"

enum {
    LONGEST_PAUSE_MS = 30000,
};

/* What lasts from one connection to the next. */
struct listening {
    const struct listener *listener;
    const struct config *config;
    const struct credentials *credentials;
    bool has_subscribed;
    struct backoff retry;
    struct trouble_log trouble;
};

static bool is_time_up(const struct listener *listener)
{
    return clock_uptime_ms() >= listener->end_ms;
}

static bool take_subscription(struct listening *listening, struct error *error)
{
    const struct listener *listener = listening->listener;
    if (listening->has_subscribed)
        report("listening again; what reached %s meanwhile is not shown",
               listener->destination->exchange);
    else if (!listener->begin)
        report("listening to %s, for the key '%s'", listener->destination->exchange, listener->key);
    else if (!listener->begin(listener->callbacks.owner, error))
        return false;
    listening->has_subscribed = true;
    backoff_reset(&listening->retry);
    trouble_log_end(&listening->trouble);
    return true;
}

static bool consume(struct listening *listening, struct broker_client *client, struct error *error)
{
    const struct listener *listener = listening->listener;
    struct consumer consumer;
    const struct consumer_services services = {.connection = broker_client_connection(client),
                                               .channel =
                                                   broker_client_channel(client, CLIENT_READER),
                                               .callbacks = &listener->callbacks};
    consumer_open(&consumer, &services);
    bool has_subscribed = false;
    while (!listener->is_done(listener->callbacks.owner)) {
        if (has_subscribed && is_time_up(listener))
            break;
        consumer_pump(&consumer, true);
        struct broker_event event;
        enum wait_result result = broker_client_wait(client, &event, INT64_MAX, error);
        if (result == WAIT_FAILED)
            return false;
        if (result == WAIT_TIMED_OUT && !has_subscribed)
            return FAIL(error, ERROR_TRY_LATER, "the broker has not answered in time");
        if (result == WAIT_TIMED_OUT)
            break;
        consumer_take(&consumer, event.channel_event, &event.frame);
        if (event.frame.method == AMQP_BASIC_CONSUME_OK_METHOD) {
            has_subscribed = true;
            if (!take_subscription(listening, error))
                return false;
        }
    }
    return true;
}

static bool listen_on_one_connection(struct listening *listening, struct error *error)
{
    const struct listener *listener = listening->listener;
    /* Each connection has a new name, since the broker may not yet have dropped the last one. */
    struct name queue =
        destination_name(listener->destination, ".listen-%s", message_make_id().text);
    char *keys[] = {(char *)listener->key, NULL};
    const struct channel_plan plan = {
        .topology = {.destination = listener->destination,
                     .queue = queue.text,
                     .keys = keys,
                     .temporary = true},
        .may_declare = listening->config->broker.declare,
        .tries_own_settings = destination_parks(listener->destination),
    };
    /* It declares the scheme only if a check finds a part of it missing. */
    const struct channel_memory memory = {.has_declared = true};

    struct broker_client client;
    bool is_done = broker_client_open_until(&client, listening->config, listening->credentials,
                                            listener->end_ms, &listening->trouble, error);
    if (is_done)
        is_done = broker_client_prepare(&client, CLIENT_READER, plan, memory, error);
    if (is_done)
        is_done = consume(listening, &client, error);
    broker_client_close(&client);
    return is_done;
}

static void pause_before_retry(struct listening *listening)
{
    backoff_pause(&listening->retry, clock_uptime_ms(), LONGEST_PAUSE_MS);
    while (clock_uptime_ms() < listening->retry.due_ms && !is_time_up(listening->listener)) {
        struct poller poller;
        poller_reset(&poller);
        poller_wake_by(&poller, listening->retry.due_ms);
        poller_wake_by(&poller, listening->listener->end_ms);
        poller_sleep(&poller);
    }
}

bool listen_run(const struct listener *listener, const struct config *config,
                const struct credentials *credentials, struct error *error)
{
    struct listening listening = {
        .listener = listener,
        .config = config,
        .credentials = credentials,
    };
    do {
        if (listen_on_one_connection(&listening, error))
            return true;
        if (is_time_up(listener))
            break;
        if (!listening.has_subscribed || error_is_denial(error))
            return false;
        struct error outage = *error;
        if (!outage.hint)
            outage.hint = "trying again";
        trouble_log_add(&listening.trouble, &outage);
        pause_before_retry(&listening);
    } while (!is_time_up(listener));

    error->kind = ERROR_UNAVAILABLE;
    return FAIL_WITHIN(error, "not listening when the time was up");
}
