#include "office/listen.h"

#include "office/stream_reader.h"
#include "platform/clock.h"
#include "runtime/report.h"
#include "uplink/consumer.h"

enum {
    LONGEST_PAUSE_MS = 30000,
    /* A stream is read again from this long before the first subscription. */
    STREAM_OVERLAP_MS = 5000,
};

/* What lasts from one connection to the next. */
struct listening {
    const struct listener *listener;
    const struct config *config;
    const struct credentials *credentials;
    bool uses_stream;
    bool has_subscribed;
    int64_t first_try_ms; /* the uptime just before it first subscribed */
    struct backoff retry;
    struct trouble_log trouble;
};

static bool is_time_up(const struct listener *listener)
{
    return clock_uptime_ms() >= listener->end_ms;
}

static void report_return(const struct listening *listening)
{
    if (listening->uses_stream)
        report("listening again");
    else
        report("listening again; what reached %s meanwhile is not shown",
               listening->listener->destination->exchange);
}

static bool take_subscription(struct listening *listening, struct error *error)
{
    const struct listener *listener = listening->listener;
    if (listening->has_subscribed)
        report_return(listening);
    else if (!listener->begin)
        report("listening to %s, for the key '%s'", listener->destination->exchange, listener->key);
    else if (!listener->begin(listener->owner, error))
        return false;
    listening->has_subscribed = true;
    backoff_reset(&listening->retry);
    trouble_log_end(&listening->trouble);
    return true;
}

/* It reads from `stream`, or with NULL from the queue of the reader's channel. */
static bool consume(struct listening *listening, struct broker_client *client,
                    struct stream_reader *stream, struct error *error)
{
    const struct listener *listener = listening->listener;
    struct consumer consumer;
    const struct consumer_services services = {.connection = broker_client_connection(client),
                                               .channel =
                                                   broker_client_channel(client, CLIENT_READER),
                                               .callbacks = &listener->callbacks};
    consumer_open(&consumer, &services);
    bool has_subscribed = false;
    while (!listener->is_done(listener->owner)) {
        if (!stream)
            consumer_pump(&consumer, true);
        struct broker_event event;
        enum wait_result result = broker_client_wait(client, &event, INT64_MAX, error);
        if (result == WAIT_FAILED)
            return false;
        if (result == WAIT_TIMED_OUT && !has_subscribed)
            return FAIL(error, ERROR_TRY_LATER, "the broker has not answered in time");
        if (result == WAIT_TIMED_OUT)
            break;
        if (!TARRY_WITH_OFFICE || !stream)
            consumer_take(&consumer, event.channel_event, &event.frame);
        else if (!stream_reader_take(stream, &event.frame, error))
            return false;
        if (event.frame.method == AMQP_BASIC_CONSUME_OK_METHOD) {
            has_subscribed = true;
            if (!take_subscription(listening, error))
                return false;
        }
        if (has_subscribed && is_time_up(listener))
            break;
    }
    return true;
}

static bool consume_stream(struct listening *listening, struct broker_client *client,
                           struct error *error)
{
    const struct listener *listener = listening->listener;
    struct stream_reader stream;
    if (!stream_reader_open(&stream, client, *listener->stream, error))
        return false;
    int64_t age_ms = clock_uptime_ms() - listening->first_try_ms + STREAM_OVERLAP_MS;
    stream_reader_follow(&stream, listening->has_subscribed ? age_ms : 0, &listener->callbacks);
    return consume(listening, client, &stream, error);
}

static bool consume_queue(struct listening *listening, struct broker_client *client,
                          struct error *error)
{
    const struct destination *destination = listening->listener->destination;
    /* Each connection has a new name, since the broker may not yet have dropped the last one. */
    struct name queue = destination_name(destination, WATCHER_INFIX "%s", message_make_id().text);
    char *keys[] = {(char *)listening->listener->key, NULL};
    const struct topology topology = {
        .destination = destination, .queue = queue.text, .keys = keys, .temporary = true};
    if (broker_client_prepare_to_use(client, CLIENT_READER, topology, error))
        return consume(listening, client, NULL, error);
    if (error_is_denial(error))
        error_prefix(error,
                     "the login needs the configure, write and read permissions on %s" WATCHER_INFIX
                     "*, and read on %s",
                     destination->prefix,
                     destination_parks(destination) ? destination_name(destination, ".out").text
                                                    : destination->exchange);
    return false;
}

static bool consume_either(struct listening *listening, struct broker_client *client,
                           struct error *error)
{
    if (TARRY_WITH_OFFICE && listening->uses_stream) {
        if (consume_stream(listening, client, error))
            return true;
        /* Only a refusal of the stream itself closes its channel. */
        bool is_refused = channel_error(broker_client_channel(client, CLIENT_READER)) != NULL;
        if (!is_refused || listening->has_subscribed)
            return false;
        listening->uses_stream = false;
    }
    return consume_queue(listening, client, error);
}

static bool listen_on_one_connection(struct listening *listening, struct error *error)
{
    struct broker_client client;
    bool is_done =
        broker_client_open_until(&client, listening->config, listening->credentials,
                                 listening->listener->end_ms, &listening->trouble, error);
    if (is_done)
        is_done = consume_either(listening, &client, error);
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
        .uses_stream = listener->stream != NULL,
        .first_try_ms = clock_uptime_ms(),
    };
    do {
        if (listen_on_one_connection(&listening, error))
            return true;
        if (!listening.has_subscribed && listener->begin)
            return false;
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
