#include "spool/backlog.h"

#include "base/units.h"
#include "delay/timing.h"
#include "message/record.h"
#include "platform/clock.h"
#include "runtime/report.h"
#include "spool/reading_budget.h"
#include "spool/tally.h"

#include <inttypes.h>

enum {
    /* Behind a long delay, each message costs a sync, and so fewer are settled at once. */
    LONG_DELAYS_WINDOW = 32,
    /* These are added to the number of a lane, to make its urgency. */
    HAS_TIME_TO_SPARE = LANE_COUNT,
    GOES_LAST = 2 * LANE_COUNT,
};

struct log *backlog_log(const struct backlog *backlog, unsigned lane)
{
    return lanes_log(backlog->lanes, backlog->target, lane);
}

void backlog_open(struct backlog *backlog, struct lanes *lanes, enum target target,
                  struct counters *counters, const struct timekeeper *timekeeper)
{
    *backlog = (struct backlog){
        .lanes = lanes,
        .counters = counters,
        .timekeeper = timekeeper,
        .target = target,
        .longest_delay_ms = MESSAGE_MAX_DELAY_MS,
    };
    for (unsigned lane = 0; lane < LANE_COUNT; lane++)
        backlog->progress[lane].reader = log_reader_at(log_start(backlog_log(backlog, lane)));
}

void backlog_close(struct backlog *backlog)
{
    backlog_rewind(backlog, ALL_LANES);
    stuck_messages_close(&backlog->stuck);
}

void backlog_start_connection(struct backlog *backlog, int64_t longest_delay_ms)
{
    backlog->longest_delay_ms = longest_delay_ms;
    for (unsigned lane = 0; lane < LANE_COUNT; lane++)
        backlog->progress[lane].due_ms = 0;
    backlog->stalled_lanes = 0;
    backoff_reset(&backlog->stall);
    retry_state_start_connection(&backlog->retry);
}

static bool has_lane(uint32_t lanes, unsigned lane)
{
    return lanes >> lane & 1;
}

static void restart_reader(struct backlog *backlog, unsigned lane)
{
    struct lane_progress *progress = &backlog->progress[lane];
    log_reader_rest(&progress->reader);
    progress->reader =
        log_reader_at(skipped_range_next(&progress->skipped, backlog_log(backlog, lane)));
}

void backlog_rewind(struct backlog *backlog, uint32_t lanes)
{
    for (unsigned lane = 0; lane < LANE_COUNT; lane++) {
        if (!has_lane(lanes, lane))
            continue;
        long_delays_reset(&backlog->progress[lane].long_delays);
        restart_reader(backlog, lane);
    }
}

void backlog_end_pauses(struct backlog *backlog)
{
    retry_state_end_pause(&backlog->retry);
    stuck_messages_end_pause(&backlog->stuck);
}

/* Returns the index up to which the lane may be read for now. */
static uint64_t end_index_of(const struct backlog *backlog, unsigned lane)
{
    uint64_t end_index = log_end(backlog_log(backlog, lane)).index;
    if (lane_is_retry(lane) && retry_state_round_end(&backlog->retry, lane) < end_index)
        return retry_state_round_end(&backlog->retry, lane);
    return end_index;
}

static bool is_ready(const struct backlog *backlog, unsigned lane)
{
    const struct log *log = backlog_log(backlog, lane);
    /* Most lanes are empty, which is the quickest to see. */
    return log_start(log).index < log_end(log).index &&
           log_reader_index(&backlog->progress[lane].reader, log) < end_index_of(backlog, lane) &&
           !has_lane(backlog->stalled_lanes, lane) &&
           (backlog->timekeeper->trusted || !lane_needs_clock(lane));
}

static unsigned urgency_of(const struct backlog *backlog, unsigned lane)
{
    if (retry_state_goes_last(&backlog->retry, lane))
        return GOES_LAST + lane;
    /* An alarm may be behind the head of a high lane, so those never wait. */
    int64_t due_ms = backlog->progress[lane].due_ms;
    if (lane_is_high(lane) || !due_ms || due_ms < clock_uptime_ms() + HOUR_MS)
        return lane;
    return HAS_TIME_TO_SPARE + lane;
}

unsigned backlog_urgency(const struct backlog *backlog, uint32_t lanes)
{
    unsigned lowest = OUTBOX_IDLE;
    for (unsigned lane = 0; lane < LANE_COUNT && lane < lowest; lane++) {
        if (!has_lane(lanes, lane) || !is_ready(backlog, lane))
            continue;
        unsigned urgency = urgency_of(backlog, lane);
        if (urgency < lowest)
            lowest = urgency;
    }
    return lowest;
}

static bool has_long_delays(const struct backlog *backlog, unsigned lane)
{
    return TARRY_WITH_SMALL_LADDERS && long_delays_are_there(&backlog->progress[lane].long_delays);
}

static bool is_behind_long_delay(const struct backlog *backlog, unsigned lane, uint64_t index)
{
    return has_long_delays(backlog, lane) &&
           long_delays_block(&backlog->progress[lane].long_delays, index);
}

static int64_t pass_due_ms(const struct backlog *backlog, unsigned lane)
{
    const struct long_delays *long_delays = &backlog->progress[lane].long_delays;
    if (!has_long_delays(backlog, lane) ||
        (!long_delays->has_reached_end && is_ready(backlog, lane)))
        return INT64_MAX;
    return long_delays_next_pass_ms(long_delays, backlog->longest_delay_ms,
                                    backlog->timekeeper->trusted);
}

bool backlog_must_wait(const struct backlog *backlog, unsigned lane, size_t flight_count)
{
    if (!flight_count)
        return false;
    if (retry_state_goes_singly(&backlog->retry, lane))
        return true;
    if (!has_long_delays(backlog, lane))
        return false;
    /* A pass starts only once nothing of its lane is on its way. */
    return flight_count >= LONG_DELAYS_WINDOW || pass_due_ms(backlog, lane) <= clock_uptime_ms();
}

/* A stuck message is tried in a round of retries, or at the end of a skipped range. */
static int64_t not_before_stuck_pause(const struct backlog *backlog, int64_t due_ms)
{
    return due_ms > backlog->stuck.pause.due_ms ? due_ms : backlog->stuck.pause.due_ms;
}

int64_t backlog_retry_due_ms(const struct backlog *backlog)
{
    return not_before_stuck_pause(backlog, backlog->retry.pause.due_ms);
}

static int64_t cut_due_ms(const struct backlog *backlog, unsigned lane)
{
    if (!skipped_range_is_done(&backlog->progress[lane].skipped, backlog_log(backlog, lane)))
        return INT64_MAX;
    return not_before_stuck_pause(backlog, backlog->skipped_range_pause.due_ms);
}

int64_t backlog_due_ms(const struct backlog *backlog, uint32_t busy_lanes)
{
    int64_t due_ms = backlog->stalled_lanes ? backlog->stall.due_ms : INT64_MAX;
    if (lanes_count_class(backlog->lanes, backlog->target, LANE_RETRY) &&
        backlog_retry_due_ms(backlog) < due_ms)
        due_ms = backlog_retry_due_ms(backlog);
    for (unsigned lane = 0; backlog->skipping_lanes >> lane; lane++) {
        if (has_lane(busy_lanes, lane))
            continue;
        if (cut_due_ms(backlog, lane) < due_ms)
            due_ms = cut_due_ms(backlog, lane);
        if (pass_due_ms(backlog, lane) < due_ms)
            due_ms = pass_due_ms(backlog, lane);
    }
    return due_ms;
}

/* Frees the room of the messages that have been sent, and starts again with those that stayed. */
static void cut_if_due(struct backlog *backlog, unsigned lane, int64_t now_ms)
{
    if (now_ms < cut_due_ms(backlog, lane))
        return;
    backoff_pause(&backlog->skipped_range_pause, now_ms, 10 * MINUTE_MS);
    if (skipped_range_cut(&backlog->progress[lane].skipped, backlog_log(backlog, lane)))
        backlog_rewind(backlog, 1U << lane);
}

static void start_pass_if_due(struct backlog *backlog, unsigned lane, bool is_busy, int64_t now_ms)
{
    struct lane_progress *progress = &backlog->progress[lane];
    const struct log *log = backlog_log(backlog, lane);
    long_delays_follow_cursor(&progress->long_delays, log_start(log).index);
    if (!is_ready(backlog, lane))
        long_delays_reach_end(&progress->long_delays);
    if (is_busy || now_ms < pass_due_ms(backlog, lane))
        return;
    long_delays_start_pass(&progress->long_delays, log_end(log).index);
    /* A skipped range cannot end while a long delay is in its way. */
    skipped_range_forget(&progress->skipped);
    restart_reader(backlog, lane);
}

void backlog_step(struct backlog *backlog, uint32_t busy_lanes, int64_t now_ms)
{
    if (now_ms >= backlog->stall.due_ms)
        backlog->stalled_lanes = 0;
    if (now_ms >= backlog->stuck.pause.due_ms)
        retry_state_start_round_if_due(&backlog->retry, backlog->lanes, backlog->target, now_ms);
    for (unsigned lane = 0; backlog->skipping_lanes >> lane; lane++) {
        bool is_busy = has_lane(busy_lanes, lane);
        if (!is_busy)
            cut_if_due(backlog, lane, now_ms);
        if (has_long_delays(backlog, lane))
            start_pass_if_due(backlog, lane, is_busy, now_ms);
    }
}

/* Reads and decodes one record. One that cannot be decoded counts as a gap. */
static enum log_result read_message(const struct backlog *backlog, unsigned lane,
                                    struct log_reader *reader, struct buffer *record,
                                    struct message *message, struct error *error)
{
    uint64_t seq = 0;
    enum log_result result = log_read(reader, backlog_log(backlog, lane), record, &seq, error);
    if (result != LOG_RECORD)
        return result;
    if (!record_decode(buffer_span(record), message))
        return LOG_GAP;
    message->seq = seq;
    message->target = backlog->target;
    timekeeper_date(backlog->timekeeper, &message->accepted);
    return LOG_RECORD;
}

static enum flight_state initial_state(const struct backlog *backlog, struct lane_place place,
                                       const struct message *message, struct instant now)
{
    if (timing_needs_clock(message) && !now.wall_ms)
        return FLIGHT_DEFERRED;
    if (timing_has_expired(message, now))
        return FLIGHT_EXPIRED;
    /* Without max_delay, this is a time that was given before the clock could show how far off. */
    if (timing_broker_wait_ms(message, now) > backlog->longest_delay_ms)
        return TARRY_WITH_SMALL_LADDERS ? FLIGHT_TOO_FAR : FLIGHT_REFUSED;
    if (TARRY_WITH_STUCK_MESSAGES && stuck_messages_must_move(&backlog->stuck, place, message))
        return FLIGHT_STUCK;
    return FLIGHT_SENT;
}

/* Returns whether the record that was just read stays where it is, and needs no flight. */
static bool skip(struct backlog *backlog, const struct flight *flight,
                 const struct message *message, struct instant now)
{
    struct long_delays *long_delays = &backlog->progress[flight->lane].long_delays;
    uint64_t index = flight_index(flight);
    uint64_t size_bytes = SEGMENT_RECORD_HEAD_BYTES + flight->size_bytes;
    if (TARRY_WITH_SMALL_LADDERS && flight->state == FLIGHT_TOO_FAR) {
        backlog->skipping_lanes |= 1U << flight->lane;
        int64_t excess_ms = timing_broker_wait_ms(message, now) - backlog->longest_delay_ms;
        if (long_delays_meet(long_delays, index, excess_ms, now))
            return false;
        long_delays_skip(long_delays, index, size_bytes);
        return true;
    }
    /* These are counted when the cursor passes them. */
    if (!flight_has_no_message(flight) || !is_behind_long_delay(backlog, flight->lane, index))
        return false;
    long_delays_count_tombstone(long_delays, size_bytes);
    return true;
}

static void stall(struct backlog *backlog, unsigned lane, const struct error *error)
{
    lanes_add_trouble(backlog->lanes, error);
    if (!backlog->stalled_lanes)
        backoff_pause(&backlog->stall, clock_uptime_ms(), 16 * SECOND_MS);
    backlog->stalled_lanes |= 1U << lane;
}

bool backlog_take(struct backlog *backlog, unsigned lane, struct instant now, struct buffer *record,
                  struct message *message, struct flight *flight)
{
    struct lane_progress *progress = &backlog->progress[lane];
    struct error error;
    enum log_result result =
        read_message(backlog, lane, &progress->reader, record, message, &error);
    if (result == LOG_FAILED) {
        stall(backlog, lane, &error);
        return false;
    }
    *flight = (struct flight){
        .after = progress->reader.position,
        .size_bytes = (uint32_t)record->size,
        .lane = (uint8_t)lane,
        .state = result == LOG_TOMBSTONE ? FLIGHT_CANCELLED : FLIGHT_DAMAGED,
    };
    if (result == LOG_RECORD) {
        const struct lane_place place = {.lane = lane, .index = flight_index(flight)};
        flight->state = (uint8_t)initial_state(backlog, place, message, now);
        flight->seq = (uint32_t)message->seq;
        flight->can_expire = message->expire_ms != 0;
        flight->further_count = (uint16_t)tally_further_readings(message);
    }
    if (skip(backlog, flight, message, now))
        return false;
    int64_t wait_ms = flight->state == FLIGHT_SENT ? timing_broker_wait_ms(message, now) : 0;
    progress->due_ms = wait_ms > 0 && is_ready(backlog, lane) ? now.uptime_ms + wait_ms : 0;
    return true;
}

void backlog_preview(const struct backlog *backlog, unsigned lane, outbox_visitor *visit,
                     void *context)
{
    struct log_reader reader = log_reader_at(backlog->progress[lane].reader.position);
    struct buffer record = {0};
    struct reading_budget budget = {0};
    enum log_result result;
    do {
        struct message message;
        struct error unused;
        result = read_message(backlog, lane, &reader, &record, &message, &unused);
        if (result == LOG_RECORD && !visit(context, &message))
            break;
    } while (log_result_has_moved(result) && reader.position.index < end_index_of(backlog, lane) &&
             reading_budget_spend(&budget, record.size));
    log_reader_rest(&reader);
    buffer_free(&record);
}

enum log_result backlog_fetch(const struct backlog *backlog, const struct flight *flight,
                              struct buffer *record, struct message *message)
{
    struct log_reader reader = log_reader_at(log_reader_place(flight->after, flight->size_bytes));
    struct error unused;
    enum log_result result = read_message(backlog, flight->lane, &reader, record, message, &unused);
    log_reader_rest(&reader);
    return result == LOG_RECORD || result == LOG_FAILED ? result : LOG_GAP;
}

bool backlog_still_has(const struct backlog *backlog, const struct flight *flight)
{
    return flight->after.index > log_start(backlog_log(backlog, flight->lane)).index;
}

bool backlog_has_passed(const struct backlog *backlog, unsigned lane, uint64_t index)
{
    const struct lane_progress *progress = &backlog->progress[lane];
    if (stuck_messages_have(&backlog->stuck, (struct lane_place){.lane = lane, .index = index}))
        return false;
    if (skipped_range_covers(&progress->skipped, backlog_log(backlog, lane), index))
        return true;
    return index < progress->reader.position.index && !is_behind_long_delay(backlog, lane, index);
}

static void count_loss(struct backlog *backlog, const struct flight *flight)
{
    const struct log *log = backlog_log(backlog, flight->lane);
    const struct skipped_range *skipped = &backlog->progress[flight->lane].skipped;
    uint64_t count = flight->after.index - skipped_range_next(skipped, log).index;
    /* What log_cut() has thrown away leaves a gap too. */
    if (count <= log->tombstone_count)
        return;
    report("spool: %" PRIu64 " messages in %s are lost to damage", count - log->tombstone_count,
           log->name);
    counters_add(backlog->counters, COUNT_DAMAGED, count - log->tombstone_count);
}

void backlog_count_gone(struct backlog *backlog, const struct flight *flight, bool is_confirmed)
{
    unsigned expired_count = flight->left_out_count;
    tally_add(backlog->counters, COUNT_EXPIRED, 0, expired_count);
    tally_add(backlog->counters, is_confirmed ? COUNT_CONFIRMED : COUNT_EXPIRED, 1,
              flight->further_count - expired_count);
}

static void count_answer(struct backlog *backlog, const struct flight *flight)
{
    bool is_confirmed = flight->state == FLIGHT_CONFIRMED;
    if (is_confirmed)
        backlog_count_gone(backlog, flight, true);
    else
        counters_add(backlog->counters, COUNT_REFUSALS, 1);
    retry_state_count_answer(&backlog->retry, flight->lane, is_confirmed);
    /* If a stuck message has got through, those that have stepped aside with it may too. */
    const struct lane_place place = {.lane = flight->lane, .index = flight_index(flight)};
    if (TARRY_WITH_STUCK_MESSAGES && stuck_messages_forget(&backlog->stuck, place))
        retry_state_end_pause(&backlog->retry);
}

static void count_outcome(struct backlog *backlog, const struct flight *flight)
{
    if (flight->state == FLIGHT_DAMAGED)
        count_loss(backlog, flight);
    else if (flight->state == FLIGHT_EXPIRED)
        backlog_count_gone(backlog, flight, false);
    else if (flight->state == FLIGHT_CONFIRMED || flight->state == FLIGHT_REFUSED)
        count_answer(backlog, flight);
}

/* Returns whether the flight is one that the cursor may not pass, and has been dealt with. */
static bool release_in_place(struct backlog *backlog, const struct flight *flight)
{
    struct long_delays *long_delays = &backlog->progress[flight->lane].long_delays;
    struct log_position place = log_reader_place(flight->after, flight->size_bytes);
    uint64_t size_bytes = SEGMENT_RECORD_HEAD_BYTES + flight->size_bytes;
    if (!has_long_delays(backlog, flight->lane))
        return false;
    if (!flight->stays && !long_delays_block(long_delays, place.index))
        return false;
    if (flight_has_no_message(flight))
        return true;

    struct error error;
    count_outcome(backlog, flight);
    if (flight->stays) {
        long_delays_leave(long_delays, place.index, size_bytes, clock_uptime_ms());
    } else if (log_tombstone(backlog_log(backlog, flight->lane), place, &error)) {
        long_delays_count_tombstone(long_delays, size_bytes);
    } else {
        lanes_add_trouble(backlog->lanes, &error);
        long_delays_leave(long_delays, place.index, size_bytes, clock_uptime_ms());
    }
    return true;
}

void backlog_release(struct backlog *backlog, const struct flight *flight)
{
    struct log *log = backlog_log(backlog, flight->lane);
    struct skipped_range *skipped = &backlog->progress[flight->lane].skipped;
    if (!backlog->stalled_lanes)
        backoff_set_ceiling(&backlog->stall, 0);
    if (release_in_place(backlog, flight))
        return;
    count_outcome(backlog, flight);
    if (flight->stays) {
        backlog->skipping_lanes |= 1U << flight->lane;
        skipped_range_keep(skipped, log, flight->after);
    } else {
        skipped_range_pass(skipped, log, flight->after, flight_has_no_message(flight));
    }
}

uint32_t backlog_release_expired(struct backlog *backlog, unsigned lane, struct log_position after)
{
    struct log *log = backlog_log(backlog, lane);
    struct skipped_range *skipped = &backlog->progress[lane].skipped;
    uint32_t count = 1;
    if (skipped_range_covers(skipped, log, after.index - 1))
        count = skipped_range_count_expired(skipped, after);
    log_release(log, after, false);
    backlog_follow_cursor(backlog, lane);
    return count;
}

void backlog_follow_cursor(struct backlog *backlog, unsigned lane)
{
    skipped_range_follow_cursor(&backlog->progress[lane].skipped, backlog_log(backlog, lane));
    if (TARRY_WITH_STUCK_MESSAGES)
        stuck_messages_follow_cursors(&backlog->stuck, backlog->lanes, backlog->target);
}

void backlog_note_room(struct backlog *backlog)
{
    backoff_set_ceiling(&backlog->skipped_range_pause, 0);
}
