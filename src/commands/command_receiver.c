#include "commands/command_receiver.h"

#include "base/units.h"
#include "commands/command_ingest.h"
#include "commands/command_policy.h"
#include "platform/clock.h"
#include "runtime/report.h"

#include <string.h>

enum {
    /* On a shared queue, a command that waits keeps a place from all the others. */
    SHARED_WAIT_MS = 5 * MINUTE_MS,
};

struct pending_ack {
    uint64_t tag;
    uint64_t serial; /* of a command that has to end first, or 0 */
};

void command_receiver_open(struct command_receiver *receiver, struct command_context context)
{
    *receiver = (struct command_receiver){
        .context = context,
        .state = RECEIVER_TAKING,
        .first_serial = inbox_next_serial(context.inbox),
    };
}

void command_receiver_close(struct command_receiver *receiver)
{
    buffer_free(&receiver->incoming.record);
    buffer_free(&receiver->pending_acks);
    buffer_free(&receiver->ready_acks);
}

static struct command command_of(const struct command_context *context,
                                 const struct delivery *delivery)
{
    const char *refusal = command_policy_refusal(context->settings, delivery);
    struct command command = {
        .is_shared = context->settings->shared,
        .since = timekeeper_now(context->timekeeper),
        .exit = COMMAND_NO_EXIT,
        .id = delivery->id,
        .correlation_id = delivery->correlation_id,
        .sender = delivery->sender,
        .reason = span_of(refusal),
    };
    if (delivery->is_cancel) {
        command.stage = STAGE_NOTICE;
        command.id = span_at_most(delivery->cancels, MESSAGE_MAX_NAME_BYTES);
        return command;
    }
    command.key = delivery->key;
    command.type =
        delivery->type.size || !delivery->is_readable ? delivery->type : span_of("default");
    if (refusal)
        return command;
    command.owes_receipt = delivery->hold == 1;
    if (delivery->hold == 1)
        command.hold_ms = delivery->due_ms;
    else if (command_policy_is_a_time(delivery->due_ms) &&
             delivery->due_ms >= command.since.wall_ms)
        command.due_ms = delivery->due_ms;
    if (command.is_shared && command_early_ms(&command, command.since) > SHARED_WAIT_MS)
        command.reason =
            span_of("it has come over 5m before its tarry-due, and a shared queue takes no holds");
    if (delivery->deadline_ms != DELIVERY_ABSENT)
        command.deadline_ms = delivery->deadline_ms;
    return command;
}

static void note_progress(struct command_receiver *receiver)
{
    const struct command_context *context = &receiver->context;
    if (!context->settings->shared)
        backlog_barrier_take_part(&receiver->barrier, inbox_next_serial(context->inbox),
                                  clock_uptime_ms());
}

static void begin_delivery(void *owner, const struct delivery *delivery)
{
    struct command_receiver *receiver = owner;
    struct command command = command_of(&receiver->context, delivery);
    struct message_id made;
    if (!command.id.size && !command.reason.size) {
        made = message_make_id();
        command.id = span_of(made.text);
    }
    int64_t early_ms = command_early_ms(&command, command.since);
    if (early_ms >= SECOND_MS && !command.reason.size)
        report("command %.*s has come %s before its tarry-due, and waits until then",
               SPAN_ARGS(command.id), units_format_roughly(early_ms).text);
    note_progress(receiver);

    struct incoming_command *incoming = &receiver->incoming;
    incoming->tag = delivery->tag;
    incoming->is_redelivered = delivery->is_redelivered;
    incoming->wants_body = !command.reason.size && !delivery->is_cancel;
    incoming->is_result = span_is(delivery->type, RESULT_TYPE);
    buffer_clear(&incoming->record);
    command_add_head(&incoming->record, &command);
    if (incoming->wants_body)
        buffer_room(&incoming->record, (size_t)delivery->body_size);
}

static void add_body(void *owner, struct span part)
{
    struct command_receiver *receiver = owner;
    note_progress(receiver);
    if (receiver->incoming.wants_body)
        buffer_add(&receiver->incoming.record, part);
}

static enum ingest_result ingest(struct command_receiver *receiver, struct command *command)
{
    const struct incoming_command *incoming = &receiver->incoming;
    /* An answer to a result that has found its way here would come back too, for ever. */
    if (incoming->is_result)
        return INGEST_TAKEN;
    if (incoming->record.failed || !command_decode(buffer_span(&incoming->record), 0, command))
        return INGEST_LEFT;
    if (command->reason.size)
        return ingest_refusal(&receiver->context, command);
    bool is_taking = receiver->state == RECEIVER_TAKING;
    if (command->stage == STAGE_NOTICE)
        return ingest_cancel(&receiver->context, command, incoming->is_redelivered, is_taking);
    return ingest_command(&receiver->context, command, is_taking);
}

static void await_room(struct command_receiver *receiver, uint64_t size_bytes)
{
    if (receiver->state != RECEIVER_TAKING)
        return;
    receiver->state = RECEIVER_AWAITING_ROOM;
    receiver->first_left_bytes = size_bytes;
    backoff_pause(&receiver->pause, clock_uptime_ms(), MINUTE_MS);
}

static void start_pausing(struct command_receiver *receiver)
{
    if (receiver->state == RECEIVER_TAKING)
        backoff_pause(&receiver->pause, clock_uptime_ms(), MINUTE_MS);
    if (receiver->state != RECEIVER_REDELIVERING)
        receiver->state = RECEIVER_PAUSING;
}

static void end_delivery(void *owner)
{
    struct command_receiver *receiver = owner;
    struct incoming_command *incoming = &receiver->incoming;
    backlog_barrier_end_delivery(&receiver->barrier);

    struct command command = {0};
    enum ingest_result result = ingest(receiver, &command);
    if (result == INGEST_TAKEN) {
        const struct pending_ack ack = {.tag = incoming->tag,
                                        .serial = command.is_shared ? command.serial : 0};
        buffer_add(&receiver->pending_acks, (struct span){(const char *)&ack, sizeof ack});
    } else {
        receiver->left_count++;
        if (result == INGEST_LEFT && (command.is_shared || !incoming->wants_body))
            start_pausing(receiver);
        else
            await_room(receiver, inbox_size_of_record(incoming->record.size));
    }
    buffer_clear(&incoming->record);
}

static void start_subscription(void *owner, uint32_t waiting_count)
{
    struct command_receiver *receiver = owner;
    backlog_barrier_subscribe(&receiver->barrier, waiting_count);
}

static void end_subscription(void *owner)
{
    struct command_receiver *receiver = owner;
    buffer_clear(&receiver->incoming.record);
    buffer_clear(&receiver->pending_acks);
    buffer_clear(&receiver->ready_acks);
    backlog_barrier_unsubscribe(&receiver->barrier, receiver->left_count);
    receiver->state = RECEIVER_TAKING;
    receiver->left_count = 0;
    receiver->first_serial = inbox_next_serial(receiver->context.inbox);
}

static size_t take_acks(void *owner, uint64_t *tags, size_t most)
{
    struct command_receiver *receiver = owner;
    struct span taken = span_at_most(buffer_span(&receiver->ready_acks), most * sizeof *tags);
    if (taken.size)
        memcpy(tags, taken.data, taken.size);
    buffer_drop_front(&receiver->ready_acks, taken.size);
    return taken.size / sizeof *tags;
}

/* Only then can it see the cancels behind the commands that it has left. */
static bool wants_everything(const struct command_receiver *receiver)
{
    return receiver->state != RECEIVER_TAKING && inbox_works(receiver->context.inbox) &&
           !receiver->context.settings->shared;
}

static struct consumer_requests requests(const void *owner)
{
    const struct command_receiver *receiver = owner;
    return (struct consumer_requests){
        .has_acks = receiver->ready_acks.size > 0,
        .prefetch = receiver->context.settings->shared
                        ? (uint16_t)receiver->context.settings->concurrency
                    : wants_everything(receiver) ? UINT16_MAX
                                                 : 32,
        .wants_redelivery = receiver->state == RECEIVER_REDELIVERING,
    };
}

struct consumer_callbacks command_receiver_callbacks(struct command_receiver *receiver)
{
    return (struct consumer_callbacks){
        .owner = receiver,
        .begin_delivery = begin_delivery,
        .add_body = add_body,
        .end_delivery = end_delivery,
        .take_count = start_subscription,
        .end_subscription = end_subscription,
        .requests = requests,
        .take_acks = take_acks,
    };
}

static struct pending_ack *pending_acks_of(const struct command_receiver *receiver, size_t *count)
{
    *count = receiver->pending_acks.size / sizeof(struct pending_ack);
    return (struct pending_ack *)receiver->pending_acks.data;
}

/* This is where a command is acknowledged: the consumer sends each tag in `ready_acks`. */
static void acknowledge_durable(struct command_receiver *receiver)
{
    size_t count;
    size_t kept = 0;
    struct pending_ack *acks = pending_acks_of(receiver, &count);
    for (size_t i = 0; i < count; i++) {
        struct inbox_entry entry;
        if (inbox_find(receiver->context.inbox, acks[i].serial, &entry) &&
            !stage_is_over(entry.stage))
            acks[kept++] = acks[i];
        else
            buffer_add(&receiver->ready_acks,
                       (struct span){(const char *)&acks[i].tag, sizeof acks[i].tag});
    }
    buffer_keep_front(&receiver->pending_acks, kept * sizeof *acks);
}

static int64_t room_due_ms(struct command_receiver *receiver)
{
    struct inbox *inbox = receiver->context.inbox;
    if (!inbox_has_room(inbox, receiver->first_left_bytes))
        return INT64_MAX;
    /* All that was left comes again, so it is not worth asking for each bit of room. */
    bool is_idle = !inbox_stats(inbox).counts[STAGE_WAITING];
    bool has_taken_any = receiver->first_serial < inbox_next_serial(inbox);
    return is_idle && has_taken_any && !inbox_trouble(inbox) ? 0 : receiver->pause.due_ms;
}

/* Returns the uptime at which to look again. */
static int64_t ask_for_redelivery_if_due(struct command_receiver *receiver, int64_t now_ms)
{
    int64_t due_ms = INT64_MAX;
    if (receiver->state == RECEIVER_PAUSING)
        due_ms = receiver->pause.due_ms;
    else if (receiver->state == RECEIVER_AWAITING_ROOM)
        due_ms = room_due_ms(receiver);
    if (now_ms < due_ms)
        return due_ms;
    receiver->state = RECEIVER_REDELIVERING;
    return INT64_MAX;
}

void command_receiver_commit(struct command_receiver *receiver)
{
    bool is_durable = inbox_commit(receiver->context.inbox);
    bool has_lost_tags = receiver->pending_acks.failed || receiver->ready_acks.failed;
    if (is_durable && !has_lost_tags) {
        acknowledge_durable(receiver);
    } else if (has_lost_tags || receiver->pending_acks.size) {
        buffer_clear(&receiver->pending_acks);
        buffer_clear(&receiver->ready_acks);
        start_pausing(receiver);
    }

    struct instant now = timekeeper_now(receiver->context.timekeeper);
    if (receiver->state == RECEIVER_TAKING && now.uptime_ms > receiver->pause.due_ms + MINUTE_MS)
        backoff_reset(&receiver->pause);
    int64_t redelivery_ms = ask_for_redelivery_if_due(receiver, now.uptime_ms);
    int64_t barrier_ms = backlog_barrier_update(&receiver->barrier, now);
    receiver->due_ms = redelivery_ms < barrier_ms ? redelivery_ms : barrier_ms;
}

int64_t command_receiver_due_ms(const struct command_receiver *receiver)
{
    return receiver->due_ms;
}

bool command_receiver_is_full(const struct command_receiver *receiver)
{
    return wants_everything(receiver) && !inbox_trouble(receiver->context.inbox);
}

struct barrier_limits command_receiver_limits(const struct command_receiver *receiver)
{
    return receiver->barrier.limits;
}

bool command_receiver_owes_ack(const struct command_receiver *receiver, uint64_t serial)
{
    size_t count;
    const struct pending_ack *acks = pending_acks_of(receiver, &count);
    for (size_t i = 0; i < count; i++)
        if (acks[i].serial == serial)
            return true;
    return false;
}

void command_receiver_give_up(struct command_receiver *receiver, uint64_t serial)
{
    size_t count;
    size_t kept = 0;
    struct pending_ack *acks = pending_acks_of(receiver, &count);
    for (size_t i = 0; i < count; i++)
        if (acks[i].serial != serial)
            acks[kept++] = acks[i];
    buffer_keep_front(&receiver->pending_acks, kept * sizeof *acks);
}
