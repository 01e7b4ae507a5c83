#include "uplink/publisher.h"

#include "amqp/table.h"

#include <stdlib.h>

enum {
    /* This leaves the rest of the loop its turn, however fast the network is. */
    FRAMES_IN_A_TURN = 256,
    REFUSALS_WITHOUT_A_PAUSE = 16,
};

struct publisher {
    struct connection *connection;
    struct channel *channel;
    const struct destination *destination;
    struct outbox *outbox;
    const struct timekeeper *timekeeper;
    struct pace *pace;
    struct trouble_log *troubles;

    enum publisher_state state;
    uint32_t last_tag;
    unsigned refusals_in_a_row; /* that have closed the channel */
    struct span unsent_body;
    struct router router;
    struct wait_queues wait_queues;
};

struct publisher *publisher_open(const struct publisher_services *services)
{
    struct publisher *publisher = calloc(1, sizeof *publisher);
    if (!publisher)
        return NULL;
    publisher->connection = services->connection;
    publisher->channel = services->channel;
    publisher->destination = services->destination;
    publisher->outbox = services->outbox;
    publisher->timekeeper = services->timekeeper;
    publisher->pace = services->pace;
    publisher->troubles = services->troubles;
    publisher->state = PUBLISHER_BETWEEN;
    router_open(&publisher->router, services->channel, services->destination, services->origin,
                &publisher->wait_queues);
    outbox_start_connection(services->outbox, destination_longest_delay_ms(services->destination));
    return publisher;
}

/* A confirm does not count while its wait queue has yet to be proved. */
static void settle_if_safe(struct publisher *publisher)
{
    if (!publisher->wait_queues.count)
        outbox_settle(publisher->outbox);
}

void publisher_close(struct publisher *publisher)
{
    if (!publisher)
        return;
    settle_if_safe(publisher);
    outbox_end_connection(publisher->outbox);
    free(publisher);
}

static void note_failure(struct publisher *publisher, struct error error)
{
    error_prefix(&error, "cannot publish to %s", publisher->destination->exchange);
    trouble_log_add(publisher->troubles, &error);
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
    for (unsigned place = 0; place < publisher->wait_queues.count; place++) {
        if (!publisher->wait_queues.queues[place].is_proved) {
            outbox_requeue(publisher->outbox, place + 1);
            is_proved = false;
        }
    }
    outbox_settle(publisher->outbox);
    wait_queues_reset(&publisher->wait_queues);
    if (publisher->state == PUBLISHER_PROVING)
        publisher->state = PUBLISHER_BETWEEN;
    return is_proved;
}

static void isolate_refused_message(struct publisher *publisher)
{
    outbox_isolate_failure(publisher->outbox);
    /* If the fault is one message's, the others need not wait. But it may be every message's. */
    publisher->refusals_in_a_row++;
    if (publisher->refusals_in_a_row > REFUSALS_WITHOUT_A_PAUSE)
        channel_pause_briefly(publisher->channel);
    else
        channel_reset_pause(publisher->channel);
}

/* `failure` is NULL if the channel goes on at once in another way. */
static void take_close(struct publisher *publisher, const struct error *failure)
{
    if (failure)
        note_failure(publisher, *failure);
    end_round(publisher);
    if (failure && outbox_has_flights(publisher->outbox)) {
        bool will_be_mended =
            failure->kind == ERROR_BROKER_LACKS && channel_plan(publisher->channel)->may_declare;
        if (!will_be_mended)
            isolate_refused_message(publisher);
    }
    outbox_rewind(publisher->outbox);
    router_forget_checks(&publisher->router);
    publisher->last_tag = 0;
}

static void take_ack(struct publisher *publisher, const amqp_basic_ack_t *ack)
{
    outbox_confirm(publisher->outbox, (uint32_t)ack->delivery_tag, ack->multiple);
    publisher->refusals_in_a_row = 0;
    channel_reset_pause(publisher->channel);
}

static void take_nack(struct publisher *publisher, const amqp_basic_nack_t *nack)
{
    outbox_refuse(publisher->outbox, (uint32_t)nack->delivery_tag, nack->multiple);
    note_refusal(publisher, "a queue has rejected a message");
}

static void take_return(struct publisher *publisher, const amqp_basic_return_t *returned)
{
    if (span_is(span_from_amqp(returned->exchange), publisher->destination->exchange)) {
        note_refusal(publisher, "no queue is bound for a message's key");
        return;
    }
    note_refusal(publisher, "a binding of the delay scheme is missing, or the exchange parks "
                            "nothing, until tarry setup is run");
    if (publisher->destination->scheme == SCHEME_LADDER)
        channel_repair(publisher->channel);
}

/* A return has no tag, so the message is known by its properties. */
static void take_returned_properties(struct publisher *publisher,
                                     const amqp_basic_properties_t *properties)
{
    int64_t seq = table_to_number(table_find_header(properties, "tarry-seq"));
    outbox_return(publisher->outbox, seq > 0 ? (uint64_t)seq : 0);
}

static void take_proof(struct publisher *publisher)
{
    wait_queues_take_answer(&publisher->wait_queues, connection_now_ms(publisher->connection));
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
    else if (frame->method == CHANNEL_BARRIER_ANSWER && publisher->state == PUBLISHER_PROVING)
        take_proof(publisher);
}

void publisher_take(struct publisher *publisher, enum channel_event event,
                    const struct frame *frame)
{
    switch (event) {
    case CHANNEL_NO_EVENT:
        break;
    case CHANNEL_FRAME:
        take_frame(publisher, frame);
        break;
    case CHANNEL_REOPENING:
        take_close(publisher, NULL);
        break;
    case CHANNEL_FAILED:
        take_close(publisher, channel_error(publisher->channel));
        break;
    }
}

static bool can_start_message(const struct publisher *publisher)
{
    if (publisher->state != PUBLISHER_BETWEEN || !channel_is_ready(publisher->channel))
        return false;
    if (connection_blocked_reason(publisher->connection))
        return false;
    return !publisher->wait_queues.count ||
           wait_queues_take_more(&publisher->wait_queues, connection_now_ms(publisher->connection));
}

static bool is_in_pace(const struct publisher *publisher)
{
    return !publisher->pace->rate ||
           connection_now_ms(publisher->connection) >= pace_due_ms(publisher->pace);
}

/* Returns whether there was a message that could be started. */
static bool start_message(struct publisher *publisher)
{
    if (!can_start_message(publisher) || !is_in_pace(publisher))
        return false;
    struct message message;
    if (!outbox_next(publisher->outbox, publisher->last_tag + 1, &message))
        return false;
    struct instant now = timekeeper_now(publisher->timekeeper);
    outbox_label(publisher->outbox, router_send(&publisher->router, &message, now));
    pace_count(publisher->pace, now.uptime_ms);
    publisher->last_tag++;
    publisher->unsent_body = message.body;
    if (message.body.size)
        publisher->state = PUBLISHER_IN_BODY;
    return true;
}

static void continue_body(struct publisher *publisher)
{
    struct span part = span_at_most(publisher->unsent_body, FRAME_MAX_BYTES - FRAME_OVERHEAD_BYTES);
    channel_send_body(publisher->channel, part);
    publisher->unsent_body = span_after(publisher->unsent_body, part.size);
    if (!publisher->unsent_body.size)
        publisher->state = PUBLISHER_BETWEEN;
}

void publisher_pump(struct publisher *publisher, bool may_start)
{
    settle_if_safe(publisher);
    for (int sent = 0; sent < FRAMES_IN_A_TURN && connection_has_room(publisher->connection);
         sent++) {
        if (publisher->state == PUBLISHER_IN_BODY)
            continue_body(publisher);
        else if (!may_start || !start_message(publisher))
            break;
    }
    if (publisher->state == PUBLISHER_IN_BODY)
        return;

    outbox_done_reading(publisher->outbox);
    channel_pump(publisher->channel);
    /* This settles what has just been passed over as expired or damaged. */
    settle_if_safe(publisher);
    if (publisher->state == PUBLISHER_BETWEEN && publisher->wait_queues.count &&
        !outbox_awaits_answers(publisher->outbox)) {
        wait_queues_check(&publisher->wait_queues, publisher->channel,
                          connection_now_ms(publisher->connection));
        publisher->state = PUBLISHER_PROVING;
    }
}

void publisher_watch(const struct publisher *publisher, bool may_start, struct poller *poller)
{
    channel_watch(publisher->channel, poller);
    if (connection_is_congested(publisher->connection))
        return;
    if (publisher->state == PUBLISHER_IN_BODY) {
        poller_wake_by(poller, 0);
    } else if (may_start && can_start_message(publisher)) {
        int64_t outbox_ms = outbox_due_ms(publisher->outbox);
        int64_t pace_ms = pace_due_ms(publisher->pace);
        poller_wake_by(poller, outbox_ms > pace_ms ? outbox_ms : pace_ms);
    }
}
