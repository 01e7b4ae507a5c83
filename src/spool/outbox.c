#include "spool/outbox.h"

#include "base/units.h"
#include "delay/timing.h"
#include "message/record.h"
#include "platform/clock.h"
#include "runtime/report.h"
#include "spool/cap.h"
#include "spool/long_delays.h"
#include "spool/retry_state.h"
#include "spool/window.h"
#include "store/log_reader.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    NO_LANE = LANE_COUNT,
    /* Behind a long delay, each message costs a sync, and so fewer are settled at once. */
    LONG_DELAYS_WINDOW = 32,
    SKIPS_IN_A_TURN = 512,
};

/* A refused message stays at the head of its lane if there is no room to move it. The messages
 * behind it are sent all the same, and this is the range that the lane's cursor has yet to pass. It
 * is in force while `kept` is past the cursor. */
struct skipped_range {
    struct log_position kept;   /* after the last message that stays */
    struct log_position passed; /* after the last message that was dealt with */
};

struct outbox {
    struct lanes *lanes;
    struct cap *cap;
    struct counters *counters;
    const struct timekeeper *timekeeper;
    enum target target;
    int64_t longest_delay_ms;
    bool is_connected;
    bool is_high_only;

    struct log_reader readers[LANE_COUNT];
    /* The uptime at which each lane's last message was due, as a guess for its next. */
    int64_t dues_ms[LANE_COUNT];
    struct buffer record;
    uint32_t stalled_lanes; /* a bit for each lane that could not be read */
    struct backoff stall;

    struct retry_state retry;
    struct skipped_range skipped_ranges[LANE_COUNT];
    struct backoff skipped_range_pause;
    struct long_delays long_delays[LANE_COUNT];
    uint32_t long_delay_lanes; /* a bit for each lane that may have some */

    /* It comes last, so that the part of it that is never used takes no RAM. */
    struct window window;
};

struct outbox *outbox_open(struct lanes *lanes, struct cap *cap, enum target target,
                           struct counters *counters, const struct timekeeper *timekeeper)
{
    struct outbox *outbox = calloc(1, sizeof *outbox);
    if (!outbox)
        return NULL;
    outbox->lanes = lanes;
    outbox->cap = cap;
    outbox->counters = counters;
    outbox->timekeeper = timekeeper;
    outbox->target = target;
    outbox->longest_delay_ms = MESSAGE_MAX_DELAY_MS;
    for (unsigned lane = 0; lane < LANE_COUNT; lane++)
        outbox->readers[lane] = log_reader_at(log_start(lanes_log(lanes, target, lane)));
    return outbox;
}

void outbox_close(struct outbox *outbox)
{
    if (!outbox)
        return;
    outbox_rewind(outbox);
    buffer_free(&outbox->record);
    free(outbox);
}

void outbox_start_connection(struct outbox *outbox, int64_t longest_delay_ms)
{
    outbox->is_connected = true;
    outbox->longest_delay_ms = longest_delay_ms;
    for (unsigned lane = 0; lane < LANE_COUNT; lane++)
        outbox->dues_ms[lane] = 0;
    outbox->stalled_lanes = 0;
    backoff_reset(&outbox->stall);
    retry_state_start_connection(&outbox->retry);
    outbox_rewind(outbox);
}

void outbox_end_connection(struct outbox *outbox)
{
    outbox->is_connected = false;
    outbox_rewind(outbox);
    outbox_done_reading(outbox);
}

void outbox_set_high_only(struct outbox *outbox, bool is_high_only)
{
    outbox->is_high_only = is_high_only;
}

void outbox_retry_at_once(struct outbox *outbox)
{
    retry_state_end_pause(&outbox->retry);
}

static struct log *log_of(const struct outbox *outbox, unsigned lane)
{
    return lanes_log(outbox->lanes, outbox->target, lane);
}

static bool is_ready(const struct outbox *outbox, unsigned lane)
{
    const struct log *log = log_of(outbox, lane);
    uint64_t end_index =
        lane_is_retry(lane) ? retry_state_round_end(&outbox->retry, lane) : log_end(log).index;
    return log_reader_index(&outbox->readers[lane], log) < end_index &&
           !(outbox->stalled_lanes >> lane & 1) &&
           (outbox->timekeeper->trusted || !lane_needs_clock(lane));
}

/* An urgency is a lane's number, plus LANE_COUNT if the lane has an hour to spare. */
unsigned outbox_urgency(const struct outbox *outbox)
{
    unsigned patient = OUTBOX_IDLE;
    for (unsigned lane = 0; lane < LANE_COUNT; lane++) {
        if (!is_ready(outbox, lane))
            continue;
        /* An alarm may be behind the head of a high lane, so those never wait. */
        if (lane_is_high(lane))
            return lane;
        if (outbox->is_high_only)
            continue;
        int64_t due_ms = outbox->dues_ms[lane];
        if (!due_ms || due_ms < clock_uptime_ms() + HOUR_MS)
            return lane;
        if (patient == OUTBOX_IDLE)
            patient = LANE_COUNT + lane;
    }
    return patient;
}

static bool has_long_delays(const struct outbox *outbox, unsigned lane)
{
    return TARRY_WITH_SMALL_LADDERS && outbox->long_delay_lanes >> lane & 1 &&
           long_delays_are_there(&outbox->long_delays[lane]);
}

static bool is_behind_long_delay(const struct outbox *outbox, unsigned lane, uint64_t index)
{
    return has_long_delays(outbox, lane) && long_delays_block(&outbox->long_delays[lane], index);
}

static int64_t pass_due_ms(const struct outbox *outbox, unsigned lane)
{
    const struct long_delays *long_delays = &outbox->long_delays[lane];
    if (!has_long_delays(outbox, lane) || (!long_delays->has_reached_end && is_ready(outbox, lane)))
        return INT64_MAX;
    return long_delays_next_pass_ms(long_delays, outbox->longest_delay_ms,
                                    outbox->timekeeper->trusted);
}

static bool must_wait_for_answers(const struct outbox *outbox, unsigned lane)
{
    if (retry_state_needs_empty_window(&outbox->retry, lane))
        return true;
    if (!has_long_delays(outbox, lane))
        return false;
    /* A pass starts only once nothing of its lane is on its way. */
    return outbox->window.count >= LONG_DELAYS_WINDOW ||
           pass_due_ms(outbox, lane) <= clock_uptime_ms();
}

static unsigned choose_lane(const struct outbox *outbox)
{
    if (outbox->window.count == OUTBOX_WINDOW)
        return NO_LANE;
    unsigned urgency = outbox_urgency(outbox);
    if (urgency == OUTBOX_IDLE)
        return NO_LANE;
    unsigned lane = urgency % LANE_COUNT;
    if (outbox->window.count && must_wait_for_answers(outbox, lane))
        return NO_LANE;
    return lane;
}

static bool has_flight_in(const struct outbox *outbox, unsigned lane)
{
    return window_has_lane(&outbox->window, lane);
}

static bool has_skipped_range(const struct outbox *outbox, unsigned lane)
{
    return outbox->skipped_ranges[lane].kept.index > log_start(log_of(outbox, lane)).index;
}

/* Whether every message behind those that stay has been dealt with. */
static bool skipped_range_is_done(const struct outbox *outbox, unsigned lane)
{
    return !outbox->window.count && has_skipped_range(outbox, lane) &&
           outbox->skipped_ranges[lane].passed.index == log_end(log_of(outbox, lane)).index;
}

int64_t outbox_due_ms(const struct outbox *outbox)
{
    if (choose_lane(outbox) != NO_LANE)
        return 0;
    int64_t due_ms = outbox->stalled_lanes ? outbox->stall.due_ms : INT64_MAX;
    if (lanes_count_class(outbox->lanes, outbox->target, LANE_RETRY) &&
        outbox->retry.pause.due_ms < due_ms)
        due_ms = outbox->retry.pause.due_ms;
    for (unsigned lane = 0; lane < LANE_COUNT; lane++) {
        if (skipped_range_is_done(outbox, lane) && outbox->skipped_range_pause.due_ms < due_ms)
            due_ms = outbox->skipped_range_pause.due_ms;
        if (pass_due_ms(outbox, lane) < due_ms && !has_flight_in(outbox, lane))
            due_ms = pass_due_ms(outbox, lane);
    }
    return due_ms;
}

/* Frees the room of the messages that have been sent, and starts again with those that stayed. */
static void end_skipped_ranges_if_due(struct outbox *outbox, int64_t now_ms)
{
    if (now_ms < outbox->skipped_range_pause.due_ms)
        return;
    for (unsigned lane = 0; lane < LANE_COUNT; lane++) {
        if (!skipped_range_is_done(outbox, lane))
            continue;
        backoff_pause(&outbox->skipped_range_pause, now_ms, 10 * MINUTE_MS);
        if (log_cut(log_of(outbox, lane), outbox->skipped_ranges[lane].kept)) {
            outbox->skipped_ranges[lane].kept.index = 0;
            outbox_rewind(outbox);
        }
    }
}

static void start_passes_if_due(struct outbox *outbox, int64_t now_ms)
{
    for (unsigned lane = 0; outbox->long_delay_lanes >> lane; lane++) {
        if (!has_long_delays(outbox, lane))
            continue;
        const struct log *log = log_of(outbox, lane);
        long_delays_follow_cursor(&outbox->long_delays[lane], log_start(log).index);
        if (!is_ready(outbox, lane))
            long_delays_reach_end(&outbox->long_delays[lane]);
        if (now_ms < pass_due_ms(outbox, lane) || has_flight_in(outbox, lane))
            continue;
        long_delays_start_pass(&outbox->long_delays[lane], log_end(log).index);
        /* A skipped range cannot end while a long delay is in its way. */
        outbox->skipped_ranges[lane].kept.index = 0;
        log_reader_rest(&outbox->readers[lane]);
        outbox->readers[lane] = log_reader_at(log_start(log));
    }
}

static void stall(struct outbox *outbox, unsigned lane, const struct error *error)
{
    lanes_add_trouble(outbox->lanes, error);
    if (!outbox->stalled_lanes)
        backoff_pause(&outbox->stall, clock_uptime_ms(), 16 * SECOND_MS);
    outbox->stalled_lanes |= 1U << lane;
}

static bool decode(const struct outbox *outbox, const struct buffer *record, uint64_t seq,
                   struct message *message)
{
    if (!record_decode(buffer_span(record), message))
        return false;
    message->seq = seq;
    message->target = outbox->target;
    timekeeper_date(outbox->timekeeper, &message->accepted);
    return true;
}

static enum flight_state initial_state(const struct outbox *outbox, const struct message *message,
                                       struct instant now)
{
    if (timing_needs_clock(message) && !now.wall_ms)
        return FLIGHT_DEFERRED;
    if (timing_has_expired(message, now))
        return FLIGHT_EXPIRED;
    if (timing_broker_wait_ms(message, now) <= outbox->longest_delay_ms)
        return FLIGHT_SENT;
    /* Without max_delay, this is a time that was given before the clock could show how far off. */
    return TARRY_WITH_SMALL_LADDERS ? FLIGHT_TOO_FAR : FLIGHT_REFUSED;
}

/* Returns whether the record that was just read stays where it is, and needs no flight. */
static bool skip(struct outbox *outbox, unsigned lane, enum flight_state state,
                 const struct message *message, struct instant now)
{
    struct long_delays *long_delays = &outbox->long_delays[lane];
    uint64_t index = outbox->readers[lane].position.index - 1;
    uint64_t size_bytes = SEGMENT_RECORD_HEAD_BYTES + outbox->record.size;
    if (TARRY_WITH_SMALL_LADDERS && state == FLIGHT_TOO_FAR) {
        int64_t excess_ms = timing_broker_wait_ms(message, now) - outbox->longest_delay_ms;
        outbox->long_delay_lanes |= 1U << lane;
        if (long_delays_meet(long_delays, index, excess_ms, now))
            return false;
        long_delays_skip(long_delays, index, size_bytes);
        return true;
    }
    /* These two are counted when the cursor passes them. */
    if ((state != FLIGHT_CANCELLED && state != FLIGHT_DAMAGED) ||
        !is_behind_long_delay(outbox, lane, index))
        return false;
    long_delays_count_tombstone(long_delays, size_bytes);
    return true;
}

/* Reads a lane's next record. Returns false, and stalls the lane, if the disk fails. */
static bool read_next(struct outbox *outbox, unsigned lane, struct instant now,
                      struct message *message, enum flight_state *state)
{
    struct error error;
    uint64_t seq = 0;
    enum log_result result =
        log_read(&outbox->readers[lane], log_of(outbox, lane), &outbox->record, &seq, &error);
    if (result == LOG_FAILED) {
        stall(outbox, lane, &error);
        return false;
    }
    if (result == LOG_TOMBSTONE)
        *state = FLIGHT_CANCELLED;
    else if (result == LOG_RECORD && decode(outbox, &outbox->record, seq, message))
        *state = initial_state(outbox, message, now);
    else
        *state = FLIGHT_DAMAGED;
    return true;
}

bool outbox_next(struct outbox *outbox, uint32_t tag, struct message *message)
{
    struct instant now = timekeeper_now(outbox->timekeeper);
    if (now.uptime_ms >= outbox->stall.due_ms)
        outbox->stalled_lanes = 0;
    end_skipped_ranges_if_due(outbox, now.uptime_ms);
    retry_state_start_round_if_due(&outbox->retry, outbox->lanes, outbox->target, now.uptime_ms);
    start_passes_if_due(outbox, now.uptime_ms);

    unsigned skip_count = 0;
    while (skip_count < SKIPS_IN_A_TURN) {
        unsigned lane = choose_lane(outbox);
        if (lane == NO_LANE)
            break;
        enum flight_state state;
        if (!read_next(outbox, lane, now, message, &state))
            continue;
        if (skip(outbox, lane, state, message, now)) {
            skip_count++;
            continue;
        }
        bool is_sent = state == FLIGHT_SENT;
        const struct flight flight = {
            .after = outbox->readers[lane].position,
            .size_bytes = (uint32_t)outbox->record.size,
            .tag = tag,
            .seq = is_sent ? (uint32_t)message->seq : 0,
            .lane = (uint8_t)lane,
            .state = (uint8_t)state,
        };
        window_add(&outbox->window, &flight);
        int64_t wait_ms = is_sent ? timing_broker_wait_ms(message, now) : 0;
        outbox->dues_ms[lane] = wait_ms > 0 && is_ready(outbox, lane) ? now.uptime_ms + wait_ms : 0;
        retry_state_count_sent(&outbox->retry, lane);
        if (is_sent)
            return true;
    }
    outbox_done_reading(outbox);
    return false;
}

void outbox_done_reading(struct outbox *outbox)
{
    buffer_clear(&outbox->record);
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

bool outbox_has_taken(const struct outbox *outbox, unsigned lane, uint64_t index)
{
    if (has_skipped_range(outbox, lane) && index < outbox->skipped_ranges[lane].passed.index)
        return true;
    if (is_behind_long_delay(outbox, lane, index))
        return window_has_record(&outbox->window, lane, index);
    return index < outbox->readers[lane].position.index;
}

bool outbox_holds_head(const struct outbox *outbox, unsigned lane)
{
    /* A skipped range ends if its head is released, and its confirmed messages would then keep
     * their room until the next connection sends them again. */
    return has_flight_in(outbox, lane) || (outbox->is_connected && has_skipped_range(outbox, lane));
}

bool outbox_has_flights(const struct outbox *outbox)
{
    return outbox->window.count > 0;
}

bool outbox_awaits_answers(const struct outbox *outbox)
{
    return window_count_answered(&outbox->window) < outbox->window.count;
}

/* With drop-oldest, a message can be dropped while it is in flight. */
static bool is_in_spool(const struct outbox *outbox, const struct flight *flight)
{
    return flight->after.index > log_start(log_of(outbox, flight->lane)).index;
}

/* Returns whether the flight may be released once the batch is durable. */
static bool copy_for_later(struct outbox *outbox, size_t place)
{
    const struct flight *flight = window_at(&outbox->window, place);
    struct log_reader reader = log_reader_at(log_reader_place(flight->after, flight->size_bytes));
    struct buffer record = {0};
    struct message message;
    struct error error;
    uint64_t seq = 0;
    enum log_result result = log_read(&reader, log_of(outbox, flight->lane), &record, &seq, &error);
    bool may_release;
    if (result == LOG_FAILED) {
        may_release = false;
    } else if (result == LOG_RECORD && decode(outbox, &record, seq, &message)) {
        enum lane_class kind =
            flight->state == FLIGHT_REFUSED ? LANE_RETRY : lane_class_for(&message);
        may_release = cap_add_copy(outbox->cap, &message, kind, &error);
    } else {
        window_set_state(&outbox->window, place, FLIGHT_DAMAGED);
        may_release = true;
    }
    log_reader_rest(&reader);
    buffer_free(&record);
    return may_release;
}

static void count_loss(struct outbox *outbox, const struct log *log, uint64_t count)
{
    /* What log_cut() has thrown away leaves a gap too. */
    if (count <= log->tombstone_count)
        return;
    report("spool: %" PRIu64 " messages in %s are lost to damage", count - log->tombstone_count,
           log->name);
    counters_add(outbox->counters, COUNT_DAMAGED, count - log->tombstone_count);
}

static void count_outcome(struct outbox *outbox, const struct flight *flight)
{
    struct log *log = log_of(outbox, flight->lane);
    if (flight->state == FLIGHT_DAMAGED) {
        struct log_position before = has_skipped_range(outbox, flight->lane)
                                         ? outbox->skipped_ranges[flight->lane].passed
                                         : log_start(log);
        count_loss(outbox, log, flight->after.index - before.index);
    } else if (flight->state == FLIGHT_EXPIRED) {
        counters_add(outbox->counters, COUNT_EXPIRED, 1);
    } else if (flight->state == FLIGHT_CONFIRMED || flight->state == FLIGHT_REFUSED) {
        bool is_confirmed = flight->state == FLIGHT_CONFIRMED;
        counters_add(outbox->counters, is_confirmed ? COUNT_CONFIRMED : COUNT_REFUSALS, 1);
        retry_state_count_answer(&outbox->retry, flight->lane, is_confirmed);
    }
}

/* Returns whether the flight is one that the cursor may not pass, and has been dealt with. */
static bool release_in_place(struct outbox *outbox, const struct flight *flight)
{
    struct long_delays *long_delays = &outbox->long_delays[flight->lane];
    struct log_position place = log_reader_place(flight->after, flight->size_bytes);
    uint64_t size_bytes = SEGMENT_RECORD_HEAD_BYTES + flight->size_bytes;
    if (!has_long_delays(outbox, flight->lane))
        return false;
    if (!flight->stays && !long_delays_block(long_delays, place.index))
        return false;
    if (flight->state == FLIGHT_CANCELLED || flight->state == FLIGHT_DAMAGED)
        return true;

    struct error error;
    count_outcome(outbox, flight);
    if (flight->stays) {
        long_delays_leave(long_delays, place.index, size_bytes, clock_uptime_ms());
    } else if (log_tombstone(log_of(outbox, flight->lane), place, &error)) {
        long_delays_count_tombstone(long_delays, size_bytes);
    } else {
        lanes_add_trouble(outbox->lanes, &error);
        long_delays_leave(long_delays, place.index, size_bytes, clock_uptime_ms());
    }
    return true;
}

static void release(struct outbox *outbox, const struct flight *flight)
{
    struct log *log = log_of(outbox, flight->lane);
    struct skipped_range *range = &outbox->skipped_ranges[flight->lane];
    if (release_in_place(outbox, flight))
        return;
    count_outcome(outbox, flight);
    if (flight->stays)
        range->kept = flight->after;
    if (has_skipped_range(outbox, flight->lane))
        range->passed = flight->after;
    else
        log_release(log, flight->after,
                    flight->state == FLIGHT_CANCELLED || flight->state == FLIGHT_DAMAGED);
}

static bool must_move(const struct outbox *outbox, const struct flight *flight)
{
    return (flight->state == FLIGHT_REFUSED || flight->state == FLIGHT_DEFERRED ||
            flight->state == FLIGHT_TOO_FAR) &&
           is_in_spool(outbox, flight);
}

/* Copies those of the oldest flights that move to their new lanes. A message has to be durable
 * there before it leaves its old lane, so one whose copy fails stays where it is. */
static void copy_those_that_move(struct outbox *outbox, size_t count)
{
    struct window *window = &outbox->window;
    size_t first = 0;
    while (first < count && !must_move(outbox, window_at(window, first)))
        first++;
    if (first == count)
        return;

    bool has_copied = false;
    lanes_begin(outbox->lanes);
    for (size_t place = first; place < count; place++) {
        if (!must_move(outbox, window_at(window, place)))
            continue;
        if (copy_for_later(outbox, place))
            has_copied = true;
        else
            window_let_stay(window, place);
    }
    struct error error;
    if (lanes_commit(outbox->lanes, &error)) {
        if (has_copied)
            backoff_set_ceiling(&outbox->skipped_range_pause, 0);
        return;
    }
    for (size_t place = first; place < count; place++)
        if (must_move(outbox, window_at(window, place)))
            window_let_stay(window, place);
}

void outbox_settle(struct outbox *outbox)
{
    size_t count = window_count_answered(&outbox->window);
    copy_those_that_move(outbox, count);
    for (size_t place = 0; place < count; place++) {
        const struct flight *flight = window_at(&outbox->window, place);
        if (is_in_spool(outbox, flight))
            release(outbox, flight);
    }
    window_remove_oldest(&outbox->window, count);
    if (count && !outbox->stalled_lanes)
        backoff_set_ceiling(&outbox->stall, 0);
}

void outbox_isolate_failure(struct outbox *outbox)
{
    if (outbox->window.count == 1 && outbox_awaits_answers(outbox)) {
        window_set_state(&outbox->window, 0, FLIGHT_REFUSED);
        outbox_settle(outbox);
    } else {
        retry_state_send_singly(&outbox->retry, outbox->window.count);
    }
}

void outbox_rewind(struct outbox *outbox)
{
    window_remove_oldest(&outbox->window, outbox->window.count);
    outbox->long_delay_lanes = 0;
    for (unsigned lane = 0; lane < LANE_COUNT; lane++) {
        long_delays_reset(&outbox->long_delays[lane]);
        log_reader_rest(&outbox->readers[lane]);
        outbox->readers[lane] =
            log_reader_at(has_skipped_range(outbox, lane) ? outbox->skipped_ranges[lane].passed
                                                          : log_start(log_of(outbox, lane)));
    }
}
