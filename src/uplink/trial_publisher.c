#include "uplink/trial_publisher.h"

#include "uplink/channel_numbers.h"
#include "uplink/key_check.h"

#include <stdio.h>
#include <stdlib.h>

enum probe_state {
    PROBE_UNSENT,
    PROBE_SENT,
    PROBE_CONFIRMED,
};

struct trial_publisher {
    struct publisher_services services;
    const struct config *config;
    struct channel channel;
    enum probe_state probe;
    struct key_check keys;
    enum progress keys_progress;
    struct error keys_error;
};

struct trial_publisher *trial_publisher_open(struct publisher_services services,
                                             const struct channel_plan *plan,
                                             const struct config *config, bool checks_keys)
{
    struct trial_publisher *publisher = calloc(1, sizeof *publisher);
    if (!publisher)
        return NULL;
    publisher->services = services;
    publisher->config = config;
    publisher->keys_progress = checks_keys ? PROGRESS_WAITING : PROGRESS_DONE;
    channel_open(&publisher->channel, services.connection, FIRST_PUBLISHER_CHANNEL, plan,
                 (struct channel_memory){0});
    return publisher;
}

static void fail_connection(struct trial_publisher *publisher, const char *reason)
{
    struct error error;
    error_set(&error, ERROR_UNAVAILABLE, "%s", reason);
    connection_fail(publisher->services.connection, &error);
    publisher->probe = PROBE_UNSENT;
}

static void take_answer(struct trial_publisher *publisher, const struct frame *frame)
{
    if (frame->method == AMQP_BASIC_NACK_METHOD)
        fail_connection(publisher, "a queue has rejected the probe");
    /* Without parking, a probe comes back merely because nobody wants it. */
    else if (frame->method == AMQP_BASIC_RETURN_METHOD &&
             destination_parks(publisher->services.destination))
        fail_connection(publisher, "a binding of the delay scheme is missing");
    else if (frame->method == AMQP_BASIC_ACK_METHOD && publisher->probe == PROBE_SENT)
        publisher->probe = PROBE_CONFIRMED;
}

void trial_publisher_take(struct trial_publisher *publisher, const struct frame *frame)
{
    if (frame->channel != FIRST_PUBLISHER_CHANNEL)
        return;
    enum channel_event event = channel_take(&publisher->channel, frame);
    if (event == CHANNEL_FRAME)
        take_answer(publisher, frame);
    else if (event != CHANNEL_NO_EVENT)
        publisher->probe = PROBE_UNSENT;
    if (event == CHANNEL_FAILED) {
        struct error error = *channel_error(&publisher->channel);
        error_prefix(&error, "cannot publish to %s", publisher->services.destination->exchange);
        trouble_log_add(publisher->services.troubles, &error);
    }
}

static void send_probe(struct trial_publisher *publisher)
{
    const struct publisher_services *services = &publisher->services;
    char key[MESSAGE_MAX_NAME_BYTES + 1];
    snprintf(key, sizeof key, "%s" PROBE_KEY_SUFFIX, publisher->config->id);
    struct message_id id = message_make_id();
    const struct message probe = {
        .id = span_of(id.text),
        .key = span_of(key),
        .type = span_of(PROBE_TYPE),
        .accepted = timekeeper_now(services->timekeeper),
    };
    router_send_one(&publisher->channel, services->destination, services->origin, &probe);
    publisher->probe = PROBE_SENT;
}

void trial_publisher_pump(struct trial_publisher *publisher)
{
    channel_pump(&publisher->channel);
    if (publisher->probe == PROBE_UNSENT && channel_is_ready(&publisher->channel))
        send_probe(publisher);
    if (TARRY_WITH_KEY_SCREEN && publisher->probe == PROBE_CONFIRMED &&
        publisher->keys_progress == PROGRESS_WAITING)
        publisher->keys_progress = key_check_step(&publisher->keys, publisher->services.screen,
                                                  publisher->config, &publisher->keys_error);
}

void trial_publisher_watch(const struct trial_publisher *publisher, struct poller *poller)
{
    channel_watch(&publisher->channel, poller);
}

enum progress trial_publisher_progress(const struct trial_publisher *publisher, struct error *error)
{
    if (publisher->probe != PROBE_CONFIRMED)
        return PROGRESS_WAITING;
    if (publisher->keys_progress == PROGRESS_FAILED)
        *error = publisher->keys_error;
    return TARRY_WITH_KEY_SCREEN ? publisher->keys_progress : PROGRESS_DONE;
}
