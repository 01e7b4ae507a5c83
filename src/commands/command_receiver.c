#include "commands/command_receiver.h"

#include "commands/command_ingest.h"
#include "platform/clock.h"

void command_receiver_open(struct command_receiver *receiver, struct command_context context)
{
    *receiver = (struct command_receiver){.context = context};
    flow_control_open(&receiver->flow, context);
    cancel_receiver_open(&receiver->cancels, context);
}

void command_receiver_close(struct command_receiver *receiver)
{
    cancel_receiver_close(&receiver->cancels);
    flow_control_close(&receiver->flow);
    incoming_command_close(&receiver->incoming);
    pending_acks_clear(&receiver->acks);
}

static void begin_delivery(void *owner, const struct delivery *delivery)
{
    struct command_receiver *receiver = owner;
    const struct command_context *context = &receiver->context;
    flow_control_note_progress(&receiver->flow);
    if (receiver->flow.backlog.count && !context->settings->shared)
        backlog_barrier_take_delivery(&receiver->barrier, inbox_next_serial(context->inbox),
                                      clock_uptime_ms());
    incoming_command_begin(&receiver->incoming, context, delivery);
}

static void add_body(void *owner, struct span part)
{
    struct command_receiver *receiver = owner;
    flow_control_note_progress(&receiver->flow);
    incoming_command_add_body(&receiver->incoming, part);
}

static enum ingest_result ingest(struct command_receiver *receiver, struct command *command)
{
    const struct command_context *context = &receiver->context;
    const struct incoming_command *incoming = &receiver->incoming;
    /* An answer to a result that has found its way here would come back too, for ever. */
    if (incoming->is_result)
        return INGEST_TAKEN;
    if (TARRY_WITH_GROUPS && incoming->is_groups) {
        const struct buffer *names = &incoming->record;
        bool is_stored = !names->failed && groups_replace(context->groups, buffer_span(names));
        return is_stored ? INGEST_TAKEN : INGEST_FAILED;
    }
    if (!receiver->has_delivered && !inbox_expect_redelivery(context->inbox))
        return INGEST_FAILED;
    receiver->has_delivered = true;
    if (!incoming_command_decode(incoming, command))
        return INGEST_FAILED;

    const struct ingest_terms terms = {
        .is_redelivered = incoming->is_redelivered,
        .is_in_turn = flow_control_may_store(&receiver->flow),
        .has_promised_room =
            flow_control_has_promised(&receiver->flow, incoming_command_size_bytes(incoming)),
    };
    if (command->reason.size)
        return ingest_refusal(context, command);
    if (command->stage == STAGE_NOTICE)
        return ingest_cancel(context, command, terms);
    return ingest_command(context, command, terms);
}

static void end_delivery(void *owner)
{
    struct command_receiver *receiver = owner;
    struct incoming_command *incoming = &receiver->incoming;
    struct command command = {0};
    enum ingest_result result = ingest(receiver, &command);
    uint64_t size_bytes = incoming->wants_body ? incoming_command_size_bytes(incoming) : 0;
    if (result == INGEST_TAKEN) {
        pending_acks_add(&receiver->acks, incoming->tag, command.is_shared ? command.serial : 0);
        flow_control_take(&receiver->flow, size_bytes);
    } else {
        flow_control_leave(&receiver->flow, command.id, size_bytes);
        if (result == INGEST_FAILED || command.is_shared)
            flow_control_pause(&receiver->flow);
    }
    incoming_command_clear(incoming);
}

static void take_count(void *owner, uint32_t waiting_count)
{
    struct command_receiver *receiver = owner;
    flow_control_take_count(&receiver->flow, waiting_count);
}

static void end_subscription(void *owner)
{
    struct command_receiver *receiver = owner;
    incoming_command_clear(&receiver->incoming);
    pending_acks_clear(&receiver->acks);
    flow_control_end_subscription(&receiver->flow);
    backlog_barrier_arm(&receiver->barrier);
    receiver->has_delivered = false;
}

static size_t take_acks(void *owner, uint64_t *tags, size_t most)
{
    struct command_receiver *receiver = owner;
    return pending_acks_take(&receiver->acks, tags, most);
}

static struct consumer_requests requests(const void *owner)
{
    const struct command_receiver *receiver = owner;
    struct consumer_requests requests = flow_control_requests(&receiver->flow);
    requests.has_acks = pending_acks_are_ready(&receiver->acks);
    if (cancel_receiver_is_busy(&receiver->cancels) && flow_control_may_store(&receiver->flow))
        requests.prefetch = 0;
    return requests;
}

static void set_has_stuck(void *owner, bool has_stuck)
{
    struct command_receiver *receiver = owner;
    receiver->has_stuck = has_stuck;
}

struct consumer_callbacks command_receiver_callbacks(struct command_receiver *receiver)
{
    return (struct consumer_callbacks){
        .owner = receiver,
        .begin_delivery = begin_delivery,
        .add_body = add_body,
        .end_delivery = end_delivery,
        .take_count = take_count,
        .end_subscription = end_subscription,
        .requests = requests,
        .take_acks = take_acks,
        .set_has_stuck = set_has_stuck,
    };
}

struct consumer_callbacks command_receiver_cancel_callbacks(struct command_receiver *receiver)
{
    return cancel_receiver_callbacks(&receiver->cancels);
}

static enum notices_seen notices_seen(const struct command_receiver *receiver)
{
    if (flow_control_has_seen_all(&receiver->flow))
        return NOTICES_SEEN;
    if (!cancel_receiver_is_up_to_date(&receiver->cancels))
        return NOTICES_UNSEEN;
    return flow_control_is_full(&receiver->flow) ? NOTICES_SEEN : NOTICES_SEEN_AS_COPIES;
}

static int64_t earlier_ms(int64_t first_ms, int64_t second_ms)
{
    return first_ms < second_ms ? first_ms : second_ms;
}

void command_receiver_commit(struct command_receiver *receiver)
{
    struct inbox *inbox = receiver->context.inbox;
    struct flow_control *flow = &receiver->flow;
    struct cancel_receiver *cancels = &receiver->cancels;
    /* The inbox was committed before it began to load, and that is no failure. */
    if (inbox_is_loading(inbox))
        return;
    bool is_durable = inbox_commit(inbox);
    if (!pending_acks_release(&receiver->acks, inbox, is_durable))
        flow_control_pause(flow);

    struct instant now = timekeeper_now(receiver->context.timekeeper);
    int64_t cancels_ms = cancel_receiver_step(cancels, is_durable, now.uptime_ms);
    if (cancel_receiver_is_busy(cancels))
        flow_control_note_progress(flow);
    if (flow_control_has_seen_all(flow))
        cancel_receiver_close_gap(cancels);
    flow_control_set_needs_scans(flow, cancel_receiver_has_gap(cancels));
    bool was_full = flow_control_is_full(flow);
    int64_t flow_ms = flow_control_step(flow);
    if (was_full && !flow_control_is_full(flow) && cancel_receiver_has_gap(cancels))
        backlog_barrier_arm(&receiver->barrier);
    cancel_receiver_set_inbox_full(cancels, flow_control_is_full(flow));
    inbox_set_queue_is_read(inbox, backlog_is_read(&flow->backlog) && !receiver->has_stuck);

    int64_t barrier_ms = backlog_barrier_update(&receiver->barrier, notices_seen(receiver),
                                                flow->backlog.progress_ms, now);
    receiver->due_ms = earlier_ms(earlier_ms(cancels_ms, flow_ms), barrier_ms);
}

int64_t command_receiver_due_ms(const struct command_receiver *receiver)
{
    return receiver->due_ms;
}

bool command_receiver_is_full(const struct command_receiver *receiver)
{
    return flow_control_is_full(&receiver->flow) && !inbox_trouble(receiver->context.inbox);
}

struct barrier_limits command_receiver_limits(const struct command_receiver *receiver)
{
    struct barrier_limits limits = receiver->barrier.limits;
    uint64_t unscanned_serial = cancel_receiver_unscanned_serial(&receiver->cancels);
    if (unscanned_serial && (!limits.first_serial || unscanned_serial < limits.first_serial))
        limits.first_serial = unscanned_serial;
    return limits;
}

bool command_receiver_owes_ack(const struct command_receiver *receiver, uint64_t serial)
{
    return pending_acks_have(&receiver->acks, serial);
}

void command_receiver_give_up(struct command_receiver *receiver, uint64_t serial)
{
    pending_acks_remove(&receiver->acks, serial);
}
