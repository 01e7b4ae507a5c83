#include "uplink/publisher.h"

#include "amqp/table.h"
#include "base/units.h"
#include "platform/clock.h"
#include "uplink/route.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* So that intake gets its turn, however fast the network is. */
    FRAMES_IN_A_TURN = 256,
    BLAMES_WITHOUT_A_PAUSE = 16,
};

struct publisher *publisher_open(const struct channel *channel, struct spool *spool,
                                 const struct timekeeper *timekeeper, enum target target,
                                 struct pace *pace, struct trouble_log *troubles)
{
    struct publisher *publisher = calloc(1, sizeof *publisher);
    if (!publisher)
        return NULL;
    publisher->channel = *channel;
    publisher->channel.confirms = true;
    publisher->pace = pace;
    publisher->troubles = troubles;
    outbox_open(&publisher->outbox, spool, timekeeper, target);
    publisher->outbox.longest_delay_ms =
        destination_longest_delay_ms(channel->topology.destination);
    return publisher;
}

static void settle_if_safe(struct publisher *publisher)
{
    if (!publisher->batch.queue_count)
        outbox_settle(&publisher->outbox);
}

void publisher_close(struct publisher *publisher)
{
    if (!publisher)
        return;
    settle_if_safe(publisher);
    outbox_close(&publisher->outbox);
    free(publisher);
}

static const struct destination *destination_of(const struct publisher *publisher)
{
    return publisher->channel.topology.destination;
}

static void note(struct publisher *publisher, struct error error)
{
    error_prefix(&error, "cannot publish to %s", destination_of(publisher)->exchange);
    trouble_log_add(publisher->troubles, &error);
}

static void note_refusal(struct publisher *publisher, struct span reason)
{
    struct error error;
    error_set(&error, ERROR_TRY_LATER, "%.*s; the message is kept, and will be tried again",
              SPAN_ARGS(reason));
    note(publisher, error);
}

/* Returns whether all of it was proved. */
static bool settle_batch(struct publisher *publisher)
{
    bool is_proved = true;
    for (unsigned place = 0; place < publisher->batch.queue_count; place++) {
        if (!publisher->batch.queues[place].is_proved) {
            outbox_requeue(&publisher->outbox, place + 1);
            is_proved = false;
        }
    }
    outbox_settle(&publisher->outbox);
    batch_reset(&publisher->batch);
    return is_proved;
}

static void blame_a_message(struct publisher *publisher)
{
    struct backoff *reopen = &publisher->channel.reopen;
    outbox_isolate_failure(&publisher->outbox);
    /* The fault is one message's, and the others need not wait. But it may be every message's. */
    *reopen = (struct backoff){0};
    if (++publisher->blames_in_a_row > BLAMES_WITHOUT_A_PAUSE)
        backoff_pause(reopen, clock_uptime_ms(), SECOND_MS);
}

static void take_close(struct publisher *publisher, bool is_failure)
{
    struct channel *channel = &publisher->channel;
    if (is_failure)
        note(publisher, channel->error);
    settle_batch(publisher);
    bool will_be_mended = channel->close_code == AMQP_NOT_FOUND && channel->may_declare;
    if (is_failure && publisher->outbox.count && !will_be_mended)
        blame_a_message(publisher);
    outbox_rewind(&publisher->outbox);
    publisher->checks = (struct ladder_checks){0};
    publisher->last_tag = 0;
}

static void take_return(struct publisher *publisher, const amqp_basic_return_t *returned)
{
    const struct destination *destination = destination_of(publisher);
    if (span_is(span_from_amqp(returned->exchange), destination->exchange)) {
        note_refusal(publisher, span_of("no queue is bound for a message's key"));
    } else {
        note_refusal(publisher, span_of("a binding of the delay scheme is missing, or the exchange "
                                        "parks nothing, until tarry setup is run"));
        if (destination->scheme == SCHEME_LADDER)
            channel_repair(&publisher->channel);
    }
}

static void take_proof(struct publisher *publisher)
{
    batch_take_answer(&publisher->batch);
    if (!settle_batch(publisher))
        note_refusal(publisher, span_of("the link stalled for longer than a wait queue lasts"));
}

void publisher_take(struct publisher *publisher, const struct frame *frame)
{
    struct outbox *outbox = &publisher->outbox;
    enum channel_event event = channel_take(&publisher->channel, frame);
    if (frame->method == AMQP_CHANNEL_CLOSE_METHOD)
        take_close(publisher, event == CHANNEL_LOST);
    if (event != CHANNEL_FRAME)
        return;

    if (frame->method == AMQP_BASIC_ACK_METHOD) {
        const amqp_basic_ack_t *ack = frame->fields;
        outbox_confirm(outbox, (uint32_t)ack->delivery_tag, ack->multiple, true);
        publisher->blames_in_a_row = 0;
        publisher->channel.reopen = (struct backoff){0};
    } else if (frame->method == AMQP_BASIC_NACK_METHOD) {
        const amqp_basic_nack_t *nack = frame->fields;
        outbox_confirm(outbox, (uint32_t)nack->delivery_tag, nack->multiple, false);
        note_refusal(publisher, span_of("a queue has rejected a message"));
    } else if (frame->method == AMQP_BASIC_RETURN_METHOD) {
        take_return(publisher, frame->fields);
    } else if (frame->type == AMQP_FRAME_HEADER) {
        /* A return has no tag, so the message is known by its properties. */
        int64_t seq = table_to_number(table_find_header(frame->properties, "tarry-seq"));
        outbox_return(outbox, seq > 0 ? (uint64_t)seq : 0);
    } else if (frame->method == CHANNEL_BARRIER_ANSWER) {
        take_proof(publisher);
    }
}

static void start_message(struct publisher *publisher, const struct message *message)
{
    struct instant now = timekeeper_now(publisher->outbox.timekeeper);
    outbox_label(&publisher->outbox, route_message(&publisher->channel, &publisher->checks,
                                                   &publisher->batch, message, now));
    pace_count(publisher->pace, now.uptime_ms);
    publisher->last_tag++;
    publisher->unsent_body = message->body;
}

static void continue_body(struct publisher *publisher)
{
    struct span part = span_at_most(publisher->unsent_body, FRAME_MAX_BYTES - FRAME_OVERHEAD_BYTES);
    channel_send_body(&publisher->channel, part);
    publisher->unsent_body = span_after(publisher->unsent_body, part.size);
}

static bool may_start_message(const struct publisher *publisher)
{
    return publisher->channel.state == CHANNEL_READY && !publisher->is_paused &&
           !publisher->channel.connection->blocked[0] && batch_takes_more(&publisher->batch);
}

static bool is_in_pace(const struct publisher *publisher)
{
    return !publisher->pace->rate || clock_uptime_ms() >= pace_due_ms(publisher->pace);
}

void publisher_pump(struct publisher *publisher)
{
    struct channel *channel = &publisher->channel;
    struct outbox *outbox = &publisher->outbox;
    settle_if_safe(publisher);
    for (int sent = 0; sent < FRAMES_IN_A_TURN && connection_has_room(channel->connection);
         sent++) {
        struct message message;
        if (publisher->unsent_body.size)
            continue_body(publisher);
        else if (may_start_message(publisher) && is_in_pace(publisher) &&
                 outbox_next(outbox, publisher->last_tag + 1, &message))
            start_message(publisher, &message);
        else
            break;
    }
    if (publisher->unsent_body.size)
        return;
    outbox_done_reading(outbox);
    channel_pump(channel);
    /* Again, for what was passed over as expired or damaged. */
    settle_if_safe(publisher);
    struct batch *batch = &publisher->batch;
    if (batch->queue_count && !batch->is_being_checked && !outbox_awaits_answers(outbox))
        batch_check(batch, channel);
}

void publisher_watch(const struct publisher *publisher, struct poller *poller)
{
    channel_watch(&publisher->channel, poller);
    if (connection_is_congested(publisher->channel.connection))
        return;
    int64_t outbox_ms = outbox_due_ms(&publisher->outbox);
    int64_t pace_ms = pace_due_ms(publisher->pace);
    if (publisher->unsent_body.size)
        poller_wake_by(poller, 0);
    else if (may_start_message(publisher))
        poller_wake_by(poller, outbox_ms > pace_ms ? outbox_ms : pace_ms);
}
