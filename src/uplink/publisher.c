#include "uplink/publisher.h"

#include "amqp/close_reason.h"
#include "amqp/table.h"
#include "uplink/channel_numbers.h"
#include "uplink/suspicion.h"

#include <stdlib.h>

enum {
    /* This leaves the rest of the loop its turn, however fast the network is. */
    FRAMES_IN_A_TURN = 256,
};

struct publisher {
    struct publisher_services services;
    enum publisher_state state;
    uint32_t last_tag;
    struct span unsent_body;
    bool is_body_urgent;
    struct suspicion suspicion;
    struct router router;
    struct wait_queues wait_queues;
};

struct publisher *publisher_open(const struct publisher_services *services)
{
    struct publisher *publisher = calloc(1, sizeof *publisher);
    if (!publisher)
        return NULL;
    publisher->services = *services;
    publisher->state = PUBLISHER_BETWEEN;
    router_open(&publisher->router, services->channel, services->destination, services->origin,
                &publisher->wait_queues);
    return publisher;
}

const struct publisher_services *publisher_services(const struct publisher *publisher)
{
    return &publisher->services;
}

/* Returns how many wait queues of the scheme `queues` have yet to be proved. */
static unsigned count_wait_queues(const struct publisher *publisher)
{
    return TARRY_WITH_MORE_SCHEMES ? publisher->wait_queues.count : 0;
}

/* A confirm does not count while its wait queue has yet to be proved. */
static void settle_if_safe(struct publisher *publisher)
{
    if (!count_wait_queues(publisher))
        outbox_settle(publisher->services.outbox);
}

void publisher_close(struct publisher *publisher)
{
    if (!publisher)
        return;
    settle_if_safe(publisher);
    /* In an alarm it is the broker that holds a message up, and not the link. */
    if (connection_error(publisher->services.connection) &&
        !connection_blocked_reason(publisher->services.connection))
        outbox_note_drop(publisher->services.outbox);
    free(publisher);
}

static void note_failure(struct publisher *publisher, struct error error)
{
    error_prefix(&error, "cannot publish to %s", publisher->services.destination->exchange);
    trouble_log_add(publisher->services.troubles, &error);
}

static void note_refusal(struct publisher *publisher, const char *reason)
{
    struct error error;
    error_set(&error, ERROR_TRY_LATER, "%s; the message is kept, and will be tried again", reason);
    note_failure(publisher, error);
}

/* Settles the outbox, and returns whether every wait queue of the round was proved. */
static bool end_round(struct publisher *publisher)
{
    bool is_proved = true;
    for (unsigned place = 0; place < count_wait_queues(publisher); place++) {
        if (!publisher->wait_queues.queues[place].is_proved) {
            outbox_requeue(publisher->services.outbox, place + 1);
            is_proved = false;
        }
    }
    outbox_settle(publisher->services.outbox);
    wait_queues_reset(&publisher->wait_queues);
    if (publisher->state == PUBLISHER_PROVING)
        publisher->state = PUBLISHER_BETWEEN;
    return is_proved;
}

static void blame_culprit(struct publisher *publisher)
{
    uint32_t tag = suspicion_culprit(&publisher->suspicion, publisher->last_tag);
    if (outbox_count_unanswered(publisher->services.outbox) == 1)
        tag = publisher->last_tag;
    if (tag)
        outbox_blame(publisher->services.outbox, tag);
}

/* Whether the close is the fault of a message in flight. */
static bool is_refusal(const struct publisher *publisher, const struct error *failure)
{
    bool will_be_mended = failure->kind == ERROR_BROKER_LACKS &&
                          channel_plan(publisher->services.channel)->may_declare;
    return !will_be_mended && outbox_count_unanswered(publisher->services.outbox) > 0;
}

static void take_refusal(struct publisher *publisher, const amqp_channel_close_t *close)
{
    blame_culprit(publisher);
    suspicion_take_close(&publisher->suspicion, true);
    if (close_reason_is_forbidden_key(close) &&
        connection_has_channel(publisher->services.connection, FIRST_PROBE_CHANNEL))
        suspicion_take_forbidden_key(&publisher->suspicion);
    /* If the fault is one message's, the others need not wait. But it may be every message's. */
    if (suspicion_wants_pause(&publisher->suspicion))
        channel_pause_briefly(publisher->services.channel);
    else
        channel_reset_pause(publisher->services.channel);
}

/* `failure` is NULL if the channel goes on at once in another way. */
static void take_close(struct publisher *publisher, const amqp_channel_close_t *close,
                       const struct error *failure)
{
    if (failure)
        note_failure(publisher, *failure);
    end_round(publisher);
    if (failure && is_refusal(publisher, failure))
        take_refusal(publisher, close);
    else
        suspicion_take_close(&publisher->suspicion, false);
    outbox_rewind(publisher->services.outbox);
    router_forget_checks(&publisher->router);
    publisher->last_tag = 0;
}

static void take_ack(struct publisher *publisher, const amqp_basic_ack_t *ack)
{
    outbox_confirm(publisher->services.outbox, (uint32_t)ack->delivery_tag, ack->multiple);
    suspicion_take_confirm(&publisher->suspicion);
    channel_reset_pause(publisher->services.channel);
    if ((uint32_t)ack->delivery_tag == publisher->last_tag)
        router_note_checks_passed(&publisher->router);
}

static void take_nack(struct publisher *publisher, const amqp_basic_nack_t *nack)
{
    outbox_refuse(publisher->services.outbox, (uint32_t)nack->delivery_tag, nack->multiple);
    note_refusal(publisher, "a queue has rejected a message");
}

static void take_return(struct publisher *publisher, const amqp_basic_return_t *returned)
{
    const struct destination *destination = publisher->services.destination;
    bool should_park =
        destination_parks(destination) && !channel_memory(publisher->services.channel)->differs;
    if (!should_park && span_is(span_from_amqp(returned->exchange), destination->exchange)) {
        note_refusal(publisher, "no queue is bound for a message's key");
        return;
    }
    note_refusal(publisher, "a binding of the delay scheme is missing, or the exchange parks "
                            "nothing, until tarry setup is run");
    if (destination_scheme(destination) == SCHEME_LADDER)
        channel_repair(publisher->services.channel);
}

/* A return has no tag, so the message is known by its properties. */
static void take_returned_properties(struct publisher *publisher,
                                     const amqp_basic_properties_t *properties)
{
    int64_t seq = table_to_number(table_find_header(properties, "tarry-seq"));
    outbox_return(publisher->services.outbox, seq > 0 ? (uint64_t)seq : 0);
}

static void take_proof(struct publisher *publisher)
{
    wait_queues_take_answer(&publisher->wait_queues,
                            connection_now_ms(publisher->services.connection));
    if (!end_round(publisher))
        note_refusal(publisher, "the link stalled for longer than a wait queue lasts");
}

static void take_frame(struct publisher *publisher, const struct frame *frame)
{
    if (frame->method == AMQP_BASIC_ACK_METHOD)
        take_ack(publisher, frame->fields);
    else if (frame->method == AMQP_BASIC_NACK_METHOD)
        take_nack(publisher, frame->fields);
    else if (frame->method == AMQP_BASIC_RETURN_METHOD)
        take_return(publisher, frame->fields);
    else if (frame->type == AMQP_FRAME_HEADER)
        take_returned_properties(publisher, frame->properties);
    else if (TARRY_WITH_MORE_SCHEMES && frame->method == CHANNEL_BARRIER_ANSWER &&
             publisher->state == PUBLISHER_PROVING)
        take_proof(publisher);
}

bool publisher_take(struct publisher *publisher, const struct frame *frame)
{
    switch (channel_take(publisher->services.channel, frame)) {
    case CHANNEL_NO_EVENT:
        break;
    case CHANNEL_FRAME:
        if (frame->method == CHANNEL_BARRIER_ANSWER &&
            suspicion_take_barrier(&publisher->suspicion, publisher->last_tag))
            return false;
        take_frame(publisher, frame);
        break;
    case CHANNEL_REOPENING:
        take_close(publisher, frame->fields, NULL);
        break;
    case CHANNEL_FAILED:
        take_close(publisher, frame->fields, channel_error(publisher->services.channel));
        break;
    }
    return true;
}

static bool awaits_screen(const struct publisher *publisher)
{
    return suspicion_wants_screening(&publisher->suspicion) &&
           key_screen_is_busy(publisher->services.screen);
}

static bool can_start_message(const struct publisher *publisher)
{
    if (publisher->state != PUBLISHER_BETWEEN || !channel_is_ready(publisher->services.channel))
        return false;
    if (connection_blocked_reason(publisher->services.connection) || awaits_screen(publisher))
        return false;
    if (!connection_has_allowance(publisher->services.connection) &&
        !outbox_has_high(publisher->services.outbox))
        return false;
    if (suspicion_wants_single_flights(&publisher->suspicion) &&
        outbox_count_unanswered(publisher->services.outbox))
        return false;
    return !count_wait_queues(publisher) ||
           wait_queues_take_more(&publisher->wait_queues,
                                 connection_now_ms(publisher->services.connection));
}

static bool is_in_pace(const struct publisher *publisher)
{
    return !publisher->services.pace->rate || connection_now_ms(publisher->services.connection) >=
                                                  pace_due_ms(publisher->services.pace);
}

/* If the next message has no verdict, this probes its key and those of the messages after it. */
static bool probe_key(void *context, const struct message *message)
{
    struct publisher *publisher = context;
    struct key_screen *screen = publisher->services.screen;
    struct name exchange = router_exchange(publisher->services.destination, message,
                                           timekeeper_now(publisher->services.timekeeper));
    bool is_next = !key_screen_is_busy(screen);
    if (is_next && (key_screen_verdict(screen, exchange.text, message->key) != KEY_UNKNOWN ||
                    !key_screen_start_group(screen)))
        return false;
    return key_screen_probe(screen, exchange.text, message->key);
}

static void screen_if_wanted(struct publisher *publisher)
{
    if (suspicion_wants_screening(&publisher->suspicion) &&
        !key_screen_is_busy(publisher->services.screen))
        outbox_preview(publisher->services.outbox, probe_key, publisher);
}

static bool has_forbidden_key(const struct publisher *publisher, const struct message *message,
                              struct instant now)
{
    if (!suspicion_wants_screening(&publisher->suspicion))
        return false;
    struct name exchange = router_exchange(publisher->services.destination, message, now);
    return key_screen_verdict(publisher->services.screen, exchange.text, message->key) ==
           KEY_FORBIDDEN;
}

static void send_body_part(struct publisher *publisher)
{
    struct span part = span_at_most(publisher->unsent_body,
                                    connection_body_part_bytes(publisher->services.connection));
    if (part.size)
        channel_send_body(publisher->services.channel, part);
    publisher->unsent_body = span_after(publisher->unsent_body, part.size);
    publisher->state = publisher->unsent_body.size ? PUBLISHER_IN_BODY : PUBLISHER_BETWEEN;
    if (publisher->state == PUBLISHER_BETWEEN &&
        suspicion_wants_barrier(&publisher->suspicion, publisher->last_tag))
        channel_send_barrier(publisher->services.channel);
}

/* The lanes are searched for a high-priority message only when it takes one to go on. */
static bool has_room(struct publisher *publisher)
{
    struct connection *connection = publisher->services.connection;
    if (connection_may_send(connection, false))
        return true;
    return !connection_is_held_back(connection, true) &&
           outbox_has_high(publisher->services.outbox);
}

/* Returns whether there was a message that could be started. */
static bool start_message(struct publisher *publisher)
{
    if (!can_start_message(publisher) || !is_in_pace(publisher) || !has_room(publisher))
        return false;
    screen_if_wanted(publisher);
    struct message message;
    uint32_t tag = publisher->last_tag + 1;
    if (awaits_screen(publisher) || !outbox_next(publisher->services.outbox, tag, &message))
        return false;
    struct instant now = timekeeper_now(publisher->services.timekeeper);
    if (has_forbidden_key(publisher, &message, now)) {
        outbox_refuse(publisher->services.outbox, tag, false);
        suspicion_take_forbidden_key(&publisher->suspicion);
        return true;
    }
    outbox_label(publisher->services.outbox, router_send(&publisher->router, &message, now));
    pace_count(publisher->services.pace, now.uptime_ms);
    suspicion_count_sent(&publisher->suspicion);
    publisher->last_tag = tag;
    connection_expect_body(publisher->services.connection, message.body.size);
    publisher->unsent_body = message.body;
    publisher->is_body_urgent = message.priority == PRIORITY_HIGH;
    send_body_part(publisher);
    return true;
}

static bool continue_body(struct publisher *publisher)
{
    if (!connection_may_send(publisher->services.connection, publisher->is_body_urgent))
        return false;
    send_body_part(publisher);
    return true;
}

bool publisher_is_in_large_body(const struct publisher *publisher)
{
    return publisher->unsent_body.size > connection_body_part_bytes(publisher->services.connection);
}

static void prove_wait_queues_if_due(struct publisher *publisher)
{
    if (publisher->state != PUBLISHER_BETWEEN || !count_wait_queues(publisher) ||
        outbox_count_unanswered(publisher->services.outbox))
        return;
    wait_queues_check(&publisher->wait_queues, publisher->services.channel,
                      connection_now_ms(publisher->services.connection));
    publisher->state = PUBLISHER_PROVING;
}

void publisher_pump(struct publisher *publisher, bool may_start)
{
    settle_if_safe(publisher);
    if (connection_blocked_reason(publisher->services.connection))
        outbox_count_expired_flights(publisher->services.outbox);
    for (int sent = 0; sent < FRAMES_IN_A_TURN; sent++) {
        bool has_sent = publisher->state == PUBLISHER_IN_BODY
                            ? continue_body(publisher)
                            : may_start && start_message(publisher);
        if (!has_sent)
            break;
    }
    if (publisher->state == PUBLISHER_IN_BODY)
        return;

    outbox_done_reading(publisher->services.outbox);
    bool was_preparing = channel_is_preparing(publisher->services.channel);
    channel_pump(publisher->services.channel);
    /* The probes can share their round trip with the opening of the channel. */
    if (may_start && !was_preparing && channel_is_preparing(publisher->services.channel))
        screen_if_wanted(publisher);
    /* This settles what has just been passed over as expired or damaged. */
    settle_if_safe(publisher);
    prove_wait_queues_if_due(publisher);
    if (!outbox_has_flights(publisher->services.outbox) &&
        outbox_urgency(publisher->services.outbox) == OUTBOX_IDLE)
        suspicion_end_screening(&publisher->suspicion);
}

void publisher_watch(const struct publisher *publisher, bool may_start, struct poller *poller)
{
    const struct connection *connection = publisher->services.connection;
    if (!count_wait_queues(publisher) && outbox_can_settle(publisher->services.outbox))
        poller_wake_by(poller, 0);
    if (publisher->state == PUBLISHER_IN_BODY) {
        if (!connection_is_held_back(connection, publisher->is_body_urgent))
            poller_wake_by(poller, 0);
        return;
    }
    channel_watch(publisher->services.channel, poller);
    if (may_start && can_start_message(publisher) &&
        !connection_is_held_back(connection, outbox_has_high(publisher->services.outbox))) {
        int64_t outbox_ms = outbox_due_ms(publisher->services.outbox);
        int64_t pace_ms = pace_due_ms(publisher->services.pace);
        poller_wake_by(poller, outbox_ms > pace_ms ? outbox_ms : pace_ms);
    }
}
