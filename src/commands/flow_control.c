#include "commands/flow_control.h"

#include "base/units.h"
#include "platform/clock.h"
#include "runtime/report.h"

enum {
    /* While commands run, it waits this long for enough room to be worth a new subscription. */
    ROOM_PATIENCE_MS = 10000,
    SMALL_COMMAND_BYTES = 1024,
    /* A full inbox counts its queue now and then, since commands can expire or be purged. */
    COUNT_INTERVAL_MS = 5 * MINUTE_MS,
    /* Scans take at most this share of the link's time. */
    SCAN_SHARE = 10,
};

static void enter(struct flow_control *flow, enum flow_state state)
{
    flow->state = state;
    flow->state_since_ms = clock_uptime_ms();
    flow->has_count = false;
}

static uint16_t most_prefetch(const struct flow_control *flow)
{
    const struct command_settings *settings = flow->context.settings;
    return (uint16_t)(settings->shared ? settings->concurrency : INBOX_MOST_UNACKNOWLEDGED);
}

void flow_control_open(struct flow_control *flow, struct command_context context)
{
    *flow = (struct flow_control){.context = context, .state = FLOW_TAKING, .prefetch = UINT16_MAX};
    if (inbox_is_loading(context.inbox))
        enter(flow, FLOW_PAUSING);
}

void flow_control_close(struct flow_control *flow)
{
    left_command_clear(&flow->first_left);
}

void flow_control_take_count(struct flow_control *flow, uint32_t count)
{
    if (count == CONSUMER_COUNT_UNKNOWN)
        count = flow->backlog.count;
    uint32_t old_count = flow->backlog.count;
    backlog_take_count(&flow->backlog, count, clock_uptime_ms());
    if (flow->backlog.count < old_count)
        left_command_clear(&flow->first_left);
    flow->has_count = true;
    flow->next_count_ms = clock_uptime_ms() + COUNT_INTERVAL_MS;
    if (flow->scanned_count > flow->backlog.count)
        flow->scanned_count = flow->backlog.count;
}

void flow_control_note_progress(struct flow_control *flow)
{
    backlog_note_progress(&flow->backlog, clock_uptime_ms());
}

static uint64_t largest_bytes(const struct flow_control *flow)
{
    uint64_t left_bytes = flow->first_left.size_bytes;
    return left_bytes > flow->sizes.largest_bytes ? left_bytes : flow->sizes.largest_bytes;
}

/* Returns how many commands fit, if they are as large as the largest that is expected. */
static uint32_t room_count(const struct flow_control *flow)
{
    return inbox_room_for(flow->context.inbox, largest_bytes(flow));
}

static void promise_room(struct flow_control *flow, uint32_t count)
{
    flow->promised_count = count;
    flow->promised_bytes = largest_bytes(flow);
}

static uint16_t prefetch_of(const struct flow_control *flow)
{
    if (flow->state == FLOW_SCANNING)
        return UINT16_MAX;
    if (flow->state != FLOW_TAKING)
        return 0;
    return flow->prefetch < most_prefetch(flow) ? flow->prefetch : most_prefetch(flow);
}

static void end_delivery(struct flow_control *flow, uint64_t size_bytes, bool is_left)
{
    backlog_end_delivery(&flow->backlog, is_left);
    /* A command that is left once more would go behind all that the scan has left. */
    if (flow->state == FLOW_SCANNING && is_left)
        command_sizes_foresee(&flow->sizes, size_bytes);
    if (flow->state != FLOW_SCANNING && size_bytes)
        command_sizes_add(&flow->sizes, size_bytes);
}

void flow_control_take(struct flow_control *flow, uint64_t size_bytes)
{
    end_delivery(flow, size_bytes, false);
    if (flow->promised_count)
        flow->promised_count--;
    if (flow->state == FLOW_SCANNING || flow->backlog.left_count)
        return;
    left_command_clear(&flow->first_left);
    if (flow->scanned_count)
        flow->scanned_count--;
    if (flow->state != FLOW_TAKING || flow->context.settings->shared)
        return;
    uint32_t coming_count =
        flow->backlog.count < prefetch_of(flow) ? flow->backlog.count : prefetch_of(flow);
    if (room_count(flow) < coming_count) {
        enter(flow, FLOW_AWAITING_ROOM);
        return;
    }
    promise_room(flow, coming_count);
    if (room_count(flow) >= 2U * most_prefetch(flow))
        flow->prefetch = UINT16_MAX;
}

void flow_control_leave(struct flow_control *flow, struct span id, uint64_t size_bytes)
{
    if (!flow->backlog.left_count)
        left_command_set(&flow->first_left, id, size_bytes, flow->context.inbox);
    if (!size_bytes)
        flow->has_left_notice = true;
    end_delivery(flow, size_bytes, true);
    if (flow->state == FLOW_SCANNING)
        return;
    flow->wants_redelivery = true;
    if (flow->state == FLOW_TAKING)
        enter(flow, FLOW_AWAITING_ROOM);
}

void flow_control_pause(struct flow_control *flow)
{
    flow->wants_redelivery = true;
    if (flow->state == FLOW_PAUSING)
        return;
    backoff_pause(&flow->pause, clock_uptime_ms(), MINUTE_MS);
    enter(flow, FLOW_PAUSING);
}

void flow_control_end_subscription(struct flow_control *flow)
{
    backlog_end_subscription(&flow->backlog, clock_uptime_ms());
    flow->promised_count = 0;
    flow->wants_redelivery = false;
    flow->has_count = false;
    if (flow->state == FLOW_SCANNING)
        enter(flow, FLOW_AWAITING_ROOM);
}

void flow_control_set_needs_scans(struct flow_control *flow, bool needs_scans)
{
    flow->needs_scans = needs_scans;
}

static bool has_work(const struct flow_control *flow)
{
    struct inbox_stats stats = inbox_stats(flow->context.inbox);
    return stats.counts[STAGE_WAITING] > stats.held_count;
}

static void start_taking(struct flow_control *flow)
{
    uint32_t count = room_count(flow);
    flow->prefetch = count < most_prefetch(flow) ? (uint16_t)count : most_prefetch(flow);
    promise_room(flow, flow->prefetch);
    if (!flow->prefetch) {
        /* The next command shows whether the large ones are past. One that is foreseen is not, and
         * is worth waiting for while work makes room. */
        uint64_t foreseen_bytes = has_work(flow) ? flow->sizes.foreseen_bytes : 0;
        flow->prefetch = 1;
        flow->sizes = (struct command_sizes){0};
        command_sizes_foresee(&flow->sizes, foreseen_bytes);
    }
    if (flow->has_left_notice) {
        flow->scanned_count = 0;
        flow->next_scan_ms = clock_uptime_ms();
    }
    flow->has_left_notice = false;
    enter(flow, FLOW_TAKING);
}

static int64_t step_taking(struct flow_control *flow, int64_t now_ms)
{
    int64_t due_ms = flow->has_count ? backlog_await(&flow->backlog, now_ms) : INT64_MAX;
    if (now_ms > flow->pause.due_ms + MINUTE_MS)
        backoff_reset(&flow->pause);
    if (flow->has_count && backlog_is_read(&flow->backlog)) {
        flow->prefetch = UINT16_MAX;
        flow->promised_count = 0;
        flow->sizes = (struct command_sizes){0};
        left_command_clear(&flow->first_left);
        flow->scanned_count = 0;
    }
    return due_ms;
}

/* Returns the size of the next command if that is known, and otherwise `guess_bytes`. */
static uint64_t next_size_bytes(const struct flow_control *flow, uint64_t guess_bytes)
{
    return flow->first_left.size_bytes ? flow->first_left.size_bytes : guess_bytes;
}

static bool has_handlers_running(const struct inbox_stats *stats)
{
    return stats->counts[STAGE_RUNNING] || stats->counts[STAGE_RUNNING_CANCELLED];
}

/* Memories can take more room than a large command leaves them. Returns whether some have gone. */
static bool make_room(struct flow_control *flow)
{
    struct inbox_stats stats = inbox_stats(flow->context.inbox);
    if (has_handlers_running(&stats))
        return false;
    return inbox_make_room(flow->context.inbox, next_size_bytes(flow, SMALL_COMMAND_BYTES));
}

/* Returns the uptime from which it is worth subscribing again. */
static int64_t room_due_ms(struct flow_control *flow)
{
    struct inbox *inbox = flow->context.inbox;
    struct inbox_stats stats = inbox_stats(inbox);
    uint32_t count = room_count(flow);
    if (count >= flow->backlog.count || count >= 2U * most_prefetch(flow))
        return 0;

    if (inbox_room_for(inbox, next_size_bytes(flow, flow->sizes.largest_bytes)))
        return has_work(flow) ? flow->state_since_ms + ROOM_PATIENCE_MS : 0;
    if (has_handlers_running(&stats))
        return INT64_MAX;
    /* No room is about to come free, and the next command may be smaller than those before. */
    if (inbox_room_for(inbox, next_size_bytes(flow, SMALL_COMMAND_BYTES)))
        return flow->state_since_ms + ROOM_PATIENCE_MS;
    return INT64_MAX;
}

static void start_scanning(struct flow_control *flow)
{
    if (!flow->next_scan_ms)
        report("the inbox is full, and no cancel queue has copies of the notices that wait, so "
               "the backlog of commands is downloaded once more to find them");
    enter(flow, FLOW_SCANNING);
}

static int64_t step_awaiting_room(struct flow_control *flow, int64_t now_ms)
{
    if (now_ms >= flow->next_count_ms)
        flow->has_count = false;
    if (!flow->has_count || flow->wants_redelivery || !inbox_works(flow->context.inbox))
        return INT64_MAX;
    left_command_review(&flow->first_left, flow->context.inbox);
    int64_t scan_ms = INT64_MAX;
    if (flow->needs_scans && !flow_control_has_seen_all(flow) &&
        room_count(flow) < flow->backlog.count)
        scan_ms = flow->next_scan_ms;
    if (now_ms >= scan_ms) {
        start_scanning(flow);
        return now_ms;
    }
    int64_t room_ms = room_due_ms(flow);
    if (now_ms >= room_ms) {
        start_taking(flow);
        return now_ms;
    }
    if (room_ms == INT64_MAX) {
        room_ms = has_work(flow) ? flow->state_since_ms + ROOM_PATIENCE_MS : 0;
        if (now_ms >= room_ms)
            room_ms = make_room(flow) ? now_ms : INT64_MAX;
    }
    int64_t due_ms = room_ms < scan_ms ? room_ms : scan_ms;
    return due_ms < flow->next_count_ms ? due_ms : flow->next_count_ms;
}

static int64_t step_scanning(struct flow_control *flow, int64_t now_ms)
{
    if (!flow->has_count)
        return INT64_MAX;
    int64_t due_ms = backlog_await(&flow->backlog, now_ms);
    if (flow->backlog.count && flow->backlog.left_count < UINT16_MAX)
        return due_ms;
    flow->scanned_count = flow->backlog.left_count;
    flow->next_scan_ms = now_ms + SCAN_SHARE * (now_ms - flow->state_since_ms);
    flow->wants_redelivery = true;
    enter(flow, FLOW_AWAITING_ROOM);
    return now_ms;
}

static int64_t step_pausing(struct flow_control *flow, int64_t now_ms)
{
    if (now_ms < flow->pause.due_ms)
        return flow->pause.due_ms;
    if (!inbox_works(flow->context.inbox) || flow->wants_redelivery)
        return INT64_MAX;
    start_taking(flow);
    return now_ms;
}

int64_t flow_control_step(struct flow_control *flow)
{
    int64_t now_ms = clock_uptime_ms();
    switch (flow->state) {
    case FLOW_TAKING:
        return step_taking(flow, now_ms);
    case FLOW_AWAITING_ROOM:
        return step_awaiting_room(flow, now_ms);
    case FLOW_SCANNING:
        return step_scanning(flow, now_ms);
    default:
        return step_pausing(flow, now_ms);
    }
}

struct consumer_requests flow_control_requests(const struct flow_control *flow)
{
    return (struct consumer_requests){
        .prefetch = prefetch_of(flow),
        .wants_counts =
            flow->state == FLOW_AWAITING_ROOM && (!flow->has_count || flow->needs_scans),
        .wants_redelivery = flow->wants_redelivery,
    };
}

bool flow_control_may_store(const struct flow_control *flow)
{
    return flow->state != FLOW_SCANNING && !flow->wants_redelivery;
}

bool flow_control_has_promised(const struct flow_control *flow, uint64_t size_bytes)
{
    return flow->promised_count && size_bytes <= flow->promised_bytes;
}

bool flow_control_is_full(const struct flow_control *flow)
{
    return flow->state == FLOW_AWAITING_ROOM || flow->state == FLOW_SCANNING;
}

bool flow_control_has_seen_all(const struct flow_control *flow)
{
    return flow->has_count && flow->state != FLOW_SCANNING && !flow->backlog.left_count &&
           flow->backlog.count <= flow->scanned_count;
}
