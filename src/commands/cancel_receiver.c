#include "commands/cancel_receiver.h"

#include "base/units.h"
#include "commands/command_ingest.h"
#include "platform/clock.h"

enum {
    NOTICES_AT_ONCE = 32,
    /* A login that may not count the queue has to scan it, to learn of new copies. */
    UNCOUNTED_SCAN_INTERVAL_MS = 10 * MINUTE_MS,
};

void cancel_receiver_open(struct cancel_receiver *receiver, struct command_context context)
{
    *receiver = (struct cancel_receiver){.context = context};
    /* The cancel queue may have been made since an earlier run that had none. */
    receiver->has_gap = !counters_are_new(context.counters) &&
                        !counters_total(context.counters, FLAG_CANCELS_HAVE_COPIES);
}

void cancel_receiver_close(struct cancel_receiver *receiver)
{
    incoming_command_close(&receiver->incoming);
    pending_acks_clear(&receiver->acks);
}

static void begin_delivery(void *owner, const struct delivery *delivery)
{
    struct cancel_receiver *receiver = owner;
    incoming_command_begin(&receiver->incoming, &receiver->context, delivery);
}

static void add_body(void *owner, struct span part)
{
    (void)owner;
    (void)part;
}

static void start_pausing(struct cancel_receiver *receiver)
{
    if (receiver->state != CANCELS_PAUSING)
        backoff_pause(&receiver->pause, clock_uptime_ms(), MINUTE_MS);
    receiver->state = CANCELS_PAUSING;
    receiver->wants_redelivery = true;
}

/* A new channel gets the copies in their order, and a new count. */
static void start_scanning(struct cancel_receiver *receiver)
{
    receiver->state = CANCELS_SCANNING;
    receiver->wants_redelivery = true;
    backlog_note_progress(&receiver->backlog, clock_uptime_ms());
}

static enum ingest_result ingest(struct cancel_receiver *receiver)
{
    struct command notice;
    /* It may be for a group that the device will only learn of from the command queue. */
    if (TARRY_WITH_GROUPS && (!receiver->incoming.has_own_key || receiver->incoming.is_groups)) {
        receiver->has_gap = true;
        return INGEST_TAKEN;
    }
    if (!incoming_command_decode(&receiver->incoming, &notice))
        return INGEST_FAILED;
    /* What is refused gets its answer when it comes through the command queue. */
    if (notice.stage != STAGE_NOTICE || notice.reason.size || receiver->incoming.is_result)
        return INGEST_TAKEN;
    return ingest_cancel_copy(&receiver->context, &notice, receiver->is_inbox_full);
}

static void end_delivery(void *owner)
{
    struct cancel_receiver *receiver = owner;
    enum ingest_result result = ingest(receiver);
    backlog_end_delivery(&receiver->backlog, result != INGEST_TAKEN);
    backlog_note_progress(&receiver->backlog, clock_uptime_ms());
    if (result == INGEST_TAKEN) {
        pending_acks_add(&receiver->acks, receiver->incoming.tag, 0);
        backoff_set_ceiling(&receiver->pause, 0);
    } else if (result == INGEST_FAILED) {
        start_pausing(receiver);
    } else if (receiver->state == CANCELS_TAKING) {
        receiver->unscanned_serial = inbox_next_serial(receiver->context.inbox);
        start_scanning(receiver);
    }
    incoming_command_clear(&receiver->incoming);
}

static void take_count(void *owner, uint32_t waiting_count)
{
    struct cancel_receiver *receiver = owner;
    int64_t now_ms = clock_uptime_ms();
    if (waiting_count != CONSUMER_COUNT_UNKNOWN)
        backlog_take_count(&receiver->backlog, waiting_count, now_ms);
    else if (receiver->state == CANCELS_WAITING &&
             now_ms >= receiver->scanned_ms + UNCOUNTED_SCAN_INTERVAL_MS)
        start_scanning(receiver);
}

static void end_subscription(void *owner)
{
    struct cancel_receiver *receiver = owner;
    incoming_command_clear(&receiver->incoming);
    pending_acks_clear(&receiver->acks);
    backlog_end_subscription(&receiver->backlog, clock_uptime_ms());
    receiver->wants_redelivery = false;
}

static uint16_t prefetch_of(const struct cancel_receiver *receiver)
{
    if (inbox_is_loading(receiver->context.inbox))
        return 0;
    if (receiver->state == CANCELS_SCANNING)
        return UINT16_MAX;
    return receiver->state == CANCELS_TAKING ? NOTICES_AT_ONCE : 0;
}

static struct consumer_requests requests(const void *owner)
{
    const struct cancel_receiver *receiver = owner;
    return (struct consumer_requests){
        .has_acks = pending_acks_are_ready(&receiver->acks),
        .prefetch = prefetch_of(receiver),
        .wants_counts = receiver->state == CANCELS_WAITING,
        .wants_redelivery = receiver->wants_redelivery,
    };
}

static size_t take_acks(void *owner, uint64_t *tags, size_t most)
{
    struct cancel_receiver *receiver = owner;
    return pending_acks_take(&receiver->acks, tags, most);
}

static void take_state(void *owner, enum cancel_queue_state state)
{
    struct cancel_receiver *receiver = owner;
    receiver->is_missing = state == CANCEL_QUEUE_IS_MISSING;
    if (receiver->is_missing)
        receiver->state = CANCELS_TAKING;
    if (state != CANCEL_QUEUE_WORKS)
        receiver->has_gap = true;
}

struct consumer_callbacks cancel_receiver_callbacks(struct cancel_receiver *receiver)
{
    if (!TARRY_WITH_CANCEL_QUEUE)
        return (struct consumer_callbacks){0};
    return (struct consumer_callbacks){
        .owner = receiver,
        .begin_delivery = begin_delivery,
        .add_body = add_body,
        .end_delivery = end_delivery,
        .take_count = take_count,
        .end_subscription = end_subscription,
        .requests = requests,
        .take_acks = take_acks,
        .take_cancel_queue_state = take_state,
    };
}

void cancel_receiver_set_inbox_full(struct cancel_receiver *receiver, bool is_full)
{
    receiver->is_inbox_full = is_full;
}

static int64_t step_scanning(struct cancel_receiver *receiver, int64_t now_ms)
{
    const struct backlog *backlog = &receiver->backlog;
    bool has_ended = !receiver->wants_redelivery && backlog->is_known &&
                     (!backlog->count || backlog->left_count == UINT16_MAX);
    if (!has_ended && now_ms < backlog->progress_ms + BACKLOG_PATIENCE_MS)
        return backlog->progress_ms + BACKLOG_PATIENCE_MS;
    if (backlog_is_read(backlog)) {
        receiver->state = CANCELS_TAKING;
        return now_ms;
    }
    receiver->state = CANCELS_WAITING;
    receiver->wants_redelivery = true;
    receiver->unscanned_serial = inbox_next_serial(receiver->context.inbox);
    receiver->scanned_count = backlog->left_count + backlog->count;
    receiver->scanned_ms = now_ms;
    return now_ms;
}

static int64_t step_waiting(struct cancel_receiver *receiver, int64_t now_ms)
{
    bool has_new_commands = inbox_next_serial(receiver->context.inbox) > receiver->unscanned_serial;
    if (!has_new_commands && receiver->backlog.count <= receiver->scanned_count)
        return INT64_MAX;
    /* A scan downloads all copies, so it waits until no more commands fit. */
    int64_t due_ms = receiver->scanned_ms + BACKLOG_PATIENCE_MS;
    if (now_ms < due_ms && !(has_new_commands && receiver->is_inbox_full))
        return due_ms;
    start_scanning(receiver);
    return now_ms;
}

int64_t cancel_receiver_step(struct cancel_receiver *receiver, bool is_durable, int64_t now_ms)
{
    counters_set(receiver->context.counters, FLAG_CANCELS_HAVE_COPIES,
                 !cancel_receiver_has_gap(receiver));
    if (!TARRY_WITH_CANCEL_QUEUE)
        return INT64_MAX;
    if (!pending_acks_release(&receiver->acks, receiver->context.inbox, is_durable))
        start_pausing(receiver);
    if (receiver->state == CANCELS_SCANNING)
        return step_scanning(receiver, now_ms);
    if (receiver->state == CANCELS_WAITING)
        return step_waiting(receiver, now_ms);
    if (receiver->state == CANCELS_PAUSING && now_ms < receiver->pause.due_ms)
        return receiver->pause.due_ms;
    receiver->state = CANCELS_TAKING;
    return backlog_await(&receiver->backlog, now_ms);
}

bool cancel_receiver_has_gap(const struct cancel_receiver *receiver)
{
    return receiver->has_gap || !receiver->context.settings->cancel_queue;
}

void cancel_receiver_close_gap(struct cancel_receiver *receiver)
{
    receiver->has_gap = receiver->is_missing || !receiver->context.settings->cancel_queue;
}

uint64_t cancel_receiver_unscanned_serial(const struct cancel_receiver *receiver)
{
    bool has_left_copies =
        receiver->state == CANCELS_SCANNING || receiver->state == CANCELS_WAITING;
    return has_left_copies ? receiver->unscanned_serial : 0;
}

bool cancel_receiver_is_up_to_date(const struct cancel_receiver *receiver)
{
    if (cancel_receiver_has_gap(receiver))
        return false;
    return receiver->state == CANCELS_WAITING || backlog_is_read(&receiver->backlog);
}

bool cancel_receiver_is_busy(const struct cancel_receiver *receiver)
{
    if (receiver->state == CANCELS_SCANNING)
        return true;
    return receiver->state == CANCELS_TAKING && receiver->backlog.is_known &&
           receiver->backlog.count > NOTICES_AT_ONCE;
}
