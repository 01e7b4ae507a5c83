#include "spool/outbox.h"

#include "platform/clock.h"
#include "runtime/report.h"
#include "spool/reading_budget.h"
#include "spool/rendering.h"
#include "spool/settlement.h"

#include <stdlib.h>

enum {
    NO_LANE = LANE_COUNT,
};

struct outbox {
    struct backlog *backlog; /* the main outbox owns it */
    struct cap *cap;
    struct outbox *partner; /* the express outbox of the main one, and the other way round */
    bool is_express;
    bool is_high_only;
    bool has_reported_left_out;

    enum compression compression;
    struct buffer record;
    struct rendering rendering;
    struct reading_budget budget; /* since it was last settled, or found nothing to send */
    /* The last message has to be settled before another is taken. */
    bool awaits_empty_window;
    /* This message has closed the channel, and counts as refused when it is next read. */
    bool has_culprit;
    struct lane_place culprit;

    /* It comes last, so that the part of it that is never used takes no RAM. */
    struct window window;
};

struct outbox *outbox_open(struct lanes *lanes, struct cap *cap, enum target target,
                           struct counters *counters, const struct timekeeper *timekeeper)
{
    struct outbox *outbox = calloc(1, sizeof *outbox);
    struct backlog *backlog = malloc(sizeof *backlog);
    if (!outbox || !backlog) {
        free(outbox);
        free(backlog);
        return NULL;
    }
    backlog_open(backlog, lanes, target, counters, timekeeper);
    outbox->backlog = backlog;
    outbox->cap = cap;
    return outbox;
}

void outbox_close(struct outbox *outbox)
{
    if (!outbox)
        return;
    backlog_close(outbox->backlog);
    free(outbox->backlog);
    buffer_free(&outbox->record);
    rendering_free(&outbox->rendering);
    free(outbox);
}

struct outbox *outbox_open_express(struct outbox *main_outbox)
{
    struct outbox *express = calloc(1, sizeof *express);
    if (!express)
        return NULL;
    express->backlog = main_outbox->backlog;
    express->cap = main_outbox->cap;
    express->compression = main_outbox->compression;
    express->partner = main_outbox;
    express->is_express = true;
    main_outbox->partner = express;
    return express;
}

void outbox_close_express(struct outbox *express)
{
    if (!express)
        return;
    outbox_rewind(express);
    express->partner->partner = NULL;
    buffer_free(&express->record);
    rendering_free(&express->rendering);
    free(express);
}

void outbox_start_connection(struct outbox *outbox, int64_t longest_delay_ms)
{
    backlog_start_connection(outbox->backlog, longest_delay_ms);
    outbox->has_culprit = false;
    outbox_rewind(outbox);
}

void outbox_note_drop(struct outbox *outbox)
{
    struct backlog *backlog = outbox->backlog;
    const struct flight *flight = window_oldest_unanswered(&outbox->window);
    if (!TARRY_WITH_STUCK_MESSAGES || !flight || flight->size_bytes < STUCK_LEAST_BYTES ||
        !backlog_still_has(backlog, flight))
        return;
    struct message message;
    if (backlog_fetch(backlog, flight, &outbox->record, &message) != LOG_RECORD)
        return;
    const struct lane_place place = {.lane = flight->lane, .index = flight_index(flight)};
    bool has_followers = flight->after.index < log_end(backlog_log(backlog, flight->lane)).index;
    stuck_messages_count_try(&backlog->stuck, place, &message, has_followers, clock_uptime_ms());
}

void outbox_end_connection(struct outbox *outbox)
{
    outbox_rewind(outbox);
    outbox_done_reading(outbox);
}

void outbox_set_high_only(struct outbox *outbox, bool is_high_only)
{
    outbox->is_high_only = is_high_only;
}

void outbox_set_compression(struct outbox *outbox, enum compression compression)
{
    outbox->compression = compression;
}

void outbox_retry_at_once(struct outbox *outbox)
{
    backlog_end_pauses(outbox->backlog);
}

static uint32_t partner_lanes(const struct outbox *outbox)
{
    return outbox->partner ? window_lanes(&outbox->partner->window) : 0;
}

static uint32_t busy_lanes(const struct outbox *outbox)
{
    return window_lanes(&outbox->window) | partner_lanes(outbox);
}

/* The broker keeps the order of messages only within a channel, so a lane is never in flight in
 * both outboxes. */
static uint32_t lanes_to_serve(const struct outbox *outbox)
{
    unsigned high = lane_rank_of(PRIORITY_HIGH);
    uint32_t high_lanes = ((1U << LANE_CLASS_COUNT) - 1) << lane_number(high, 0);
    uint32_t lanes = outbox->is_high_only ? high_lanes : ALL_LANES;
    if (outbox->is_express)
        lanes = high_lanes & ~(1U << lane_number(high, LANE_RETRY));
    return lanes & ~partner_lanes(outbox);
}

unsigned outbox_urgency(const struct outbox *outbox)
{
    return backlog_urgency(outbox->backlog, lanes_to_serve(outbox));
}

bool outbox_has_high(const struct outbox *outbox)
{
    unsigned urgency = outbox_urgency(outbox);
    return urgency < LANE_COUNT && lane_is_high(urgency);
}

static unsigned choose_lane(const struct outbox *outbox)
{
    size_t flight_count = outbox->window.count;
    if (flight_count == OUTBOX_WINDOW || (flight_count && outbox->awaits_empty_window))
        return NO_LANE;
    unsigned urgency = outbox_urgency(outbox);
    if (urgency == OUTBOX_IDLE)
        return NO_LANE;
    unsigned lane = urgency % LANE_COUNT;
    return backlog_must_wait(outbox->backlog, lane, flight_count) ? NO_LANE : lane;
}

int64_t outbox_due_ms(const struct outbox *outbox)
{
    return choose_lane(outbox) != NO_LANE ? 0 : backlog_due_ms(outbox->backlog, busy_lanes(outbox));
}

static bool is_culprit(const struct outbox *outbox, const struct flight *flight)
{
    return outbox->has_culprit && flight->lane == outbox->culprit.lane &&
           flight_index(flight) == outbox->culprit.index && flight->state == FLIGHT_SENT;
}

static void add_flight(struct outbox *outbox, struct flight *flight)
{
    /* What has been found out about a message is settled before another can close the channel. */
    outbox->awaits_empty_window = flight->state == FLIGHT_STUCK ||
                                  retry_state_goes_singly(&outbox->backlog->retry, flight->lane);
    if (is_culprit(outbox, flight)) {
        flight->state = FLIGHT_REFUSED;
        outbox->has_culprit = false;
        outbox->awaits_empty_window = true;
    }
    window_add(&outbox->window, flight);
}

static void render(struct outbox *outbox, struct message *message, struct flight *flight,
                   struct instant now)
{
    unsigned stored_count = message->reading_count;
    bool is_left_out = rendering_is_left_out(message);
    if (is_left_out && !outbox->has_reported_left_out) {
        report("spool: this build of tarry cannot send batches or formats that another has stored, "
               "so they wait for a build that can");
        outbox->has_reported_left_out = true;
    }
    if (!is_left_out && rendering_apply(&outbox->rendering, message, outbox->backlog->timekeeper,
                                        now, outbox->compression))
        flight->left_out_count = (uint16_t)(stored_count - message->reading_count);
    else
        flight->state = FLIGHT_REFUSED;
}

bool outbox_next(struct outbox *outbox, uint32_t tag, struct message *message)
{
    struct instant now = timekeeper_now(outbox->backlog->timekeeper);
    backlog_step(outbox->backlog, busy_lanes(outbox), now.uptime_ms);

    while (!reading_budget_is_spent(&outbox->budget)) {
        unsigned lane = choose_lane(outbox);
        if (lane == NO_LANE)
            break;
        struct flight flight;
        bool is_taken = backlog_take(outbox->backlog, lane, now, &outbox->record, message, &flight);
        reading_budget_spend(&outbox->budget, outbox->record.size);
        if (!is_taken)
            continue;
        flight.tag = tag;
        if (flight.state == FLIGHT_SENT)
            render(outbox, message, &flight, now);
        add_flight(outbox, &flight);
        if (flight.state == FLIGHT_SENT)
            return true;
    }
    reading_budget_renew(&outbox->budget);
    outbox_done_reading(outbox);
    return false;
}

void outbox_done_reading(struct outbox *outbox)
{
    buffer_clear(&outbox->record);
    rendering_free(&outbox->rendering);
}

void outbox_preview(const struct outbox *outbox, outbox_visitor *visit, void *context)
{
    unsigned lane = choose_lane(outbox);
    if (lane != NO_LANE)
        backlog_preview(outbox->backlog, lane, visit, context);
}

void outbox_label(struct outbox *outbox, unsigned label)
{
    window_label(&outbox->window, label);
}

void outbox_confirm(struct outbox *outbox, uint32_t tag, bool multiple)
{
    window_answer(&outbox->window, tag, multiple, true);
}

void outbox_refuse(struct outbox *outbox, uint32_t tag, bool multiple)
{
    window_answer(&outbox->window, tag, multiple, false);
}

void outbox_return(struct outbox *outbox, uint64_t seq)
{
    window_return(&outbox->window, seq);
}

void outbox_requeue(struct outbox *outbox, unsigned label)
{
    window_requeue(&outbox->window, label);
}

void outbox_settle(struct outbox *outbox)
{
    reading_budget_renew(&outbox->budget);
    settlement_apply(&outbox->window, outbox->backlog, outbox->cap);
}

void outbox_blame(struct outbox *outbox, uint32_t tag)
{
    struct window *window = &outbox->window;
    const struct flight *flight = window_unanswered_with_tag(window, tag);
    if (!flight)
        return;
    if (flight == window_at(window, 0)) {
        outbox_refuse(outbox, tag, false);
        outbox_settle(outbox);
        return;
    }
    /* It cannot leave its lane before the messages ahead of it, which have to go again. */
    outbox->has_culprit = true;
    outbox->culprit = (struct lane_place){.lane = flight->lane, .index = flight_index(flight)};
}

void outbox_count_expired_flights(struct outbox *outbox)
{
    for (size_t place = 0; place < outbox->window.count; place++)
        if (window_take_expired(&outbox->window, place))
            backlog_count_gone(outbox->backlog, window_at(&outbox->window, place), false);
}

void outbox_rewind(struct outbox *outbox)
{
    outbox_count_expired_flights(outbox);
    uint32_t lanes = outbox->is_express ? window_lanes(&outbox->window) : ALL_LANES;
    window_remove_oldest(&outbox->window, outbox->window.count);
    backlog_rewind(outbox->backlog, lanes & ~partner_lanes(outbox));
}

bool outbox_has_flights(const struct outbox *outbox)
{
    return outbox->window.count > 0;
}

bool outbox_has_any_flights(const struct outbox *outbox)
{
    return busy_lanes(outbox) != 0;
}

size_t outbox_count_unanswered(const struct outbox *outbox)
{
    return window_count_unanswered(&outbox->window);
}

bool outbox_can_settle(const struct outbox *outbox)
{
    return outbox_has_flights(outbox) && flight_is_answered(window_at(&outbox->window, 0));
}

size_t outbox_list_stuck(const struct outbox *outbox, struct outbox_stuck list[OUTBOX_MAX_STUCK])
{
    size_t count = stuck_messages_list(&outbox->backlog->stuck, list);
    int64_t left_ms = backlog_retry_due_ms(outbox->backlog) - clock_uptime_ms();
    for (size_t i = 0; i < count; i++)
        list[i].retry_in_ms = left_ms > 0 ? left_ms : 0;
    return count;
}

/* Returns the record's flight in either outbox, or NULL. */
static const struct flight *find_flight(const struct outbox *outbox, unsigned lane, uint64_t index)
{
    const struct flight *flight = window_find(&outbox->window, lane, index);
    if (!flight && outbox->partner)
        return window_find(&outbox->partner->window, lane, index);
    return flight;
}

bool outbox_has_taken(const struct outbox *outbox, unsigned lane, uint64_t index)
{
    return backlog_has_passed(outbox->backlog, lane, index) || find_flight(outbox, lane, index);
}

bool outbox_head_never_expires(const struct outbox *outbox, unsigned lane)
{
    uint64_t index = log_start(backlog_log(outbox->backlog, lane)).index;
    const struct flight *flight = find_flight(outbox, lane, index);
    return flight && !flight->can_expire;
}

uint32_t outbox_expire_head(struct outbox *outbox, unsigned lane, struct log_position after)
{
    uint32_t count = backlog_release_expired(outbox->backlog, lane, after);
    /* A message in flight may yet be confirmed, so it is counted when its flight ends. */
    struct outbox *holder = partner_lanes(outbox) >> lane & 1 ? outbox->partner : outbox;
    return window_mark_expired(&holder->window, lane, after.index - 1) ? 0 : count;
}

void outbox_follow_cursor(struct outbox *outbox, unsigned lane)
{
    backlog_follow_cursor(outbox->backlog, lane);
}
