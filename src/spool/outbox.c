#include "spool/outbox.h"

#include "base/units.h"
#include "delay/timing.h"
#include "message/record.h"
#include "platform/clock.h"
#include "runtime/report.h"

#include <inttypes.h>

enum flight_state {
    FLIGHT_SENT,
    FLIGHT_RETURNED, /* its confirm is still to come */
    FLIGHT_CONFIRMED,
    FLIGHT_REFUSED,
    FLIGHT_DEFERRED, /* goes to the end of its own lane */
    FLIGHT_TOO_FAR,  /* likewise, since it is not due within the longest delay */
    FLIGHT_EXPIRED,
    FLIGHT_CANCELLED,
    FLIGHT_DAMAGED,
};

enum {
    NO_LANE = LANE_COUNT,
    /* A round gives up after so many: each costs airtime and a write to flash. */
    REFUSALS_IN_A_ROUND = 16,
    /* Behind a long delay, each message costs a sync, and so fewer are settled at once. */
    LONG_DELAYS_WINDOW = 32,
    SKIPS_IN_A_TURN = 512,
};

void outbox_open(struct outbox *outbox, struct spool *spool, const struct timekeeper *timekeeper,
                 enum target target)
{
    outbox->spool = spool;
    outbox->timekeeper = timekeeper;
    outbox->target = target;
    outbox->longest_delay_ms = MESSAGE_MAX_DELAY_MS;
    for (unsigned lane = 0; lane < LANE_COUNT; lane++)
        outbox->readers[lane].file = -1;
    outbox->setbacks = &spool->setbacks[target];
    outbox_rewind(outbox);
}

void outbox_close(struct outbox *outbox)
{
    outbox_rewind(outbox);
    buffer_free(&outbox->record);
}

static struct log *log_of(const struct outbox *outbox, unsigned lane)
{
    return &outbox->spool->lanes[outbox->target][lane];
}

static struct flight *flight_at(struct outbox *outbox, size_t place)
{
    return &outbox->flights[(outbox->first + place) % OUTBOX_WINDOW];
}

static bool is_retry(unsigned lane)
{
    return lane % LANE_CLASS_COUNT == LANE_RETRY;
}

static bool is_answered(const struct flight *flight)
{
    return flight->state > FLIGHT_RETURNED;
}

static uint64_t count_retries(const struct outbox *outbox)
{
    return spool_count_class(outbox->spool, outbox->target, LANE_RETRY);
}

static bool is_ready(const struct outbox *outbox, unsigned lane)
{
    const struct log *log = log_of(outbox, lane);
    const struct round *round = &outbox->rounds[lane / LANE_CLASS_COUNT];
    uint64_t end_index = log_end(log).index;
    if (is_retry(lane))
        end_index = round->refusals < REFUSALS_IN_A_ROUND ? round->end_index : 0;
    return log_reader_index(&outbox->readers[lane], log) < end_index &&
           !(outbox->stalled_lanes >> lane & 1) &&
           (outbox->timekeeper->trusted || !spool_lane_needs_clock(lane));
}

unsigned outbox_urgency(const struct outbox *outbox)
{
    unsigned patient = OUTBOX_IDLE;
    for (unsigned lane = 0; lane < (outbox->is_high_only ? LANE_CLASS_COUNT : LANE_COUNT); lane++) {
        if (!is_ready(outbox, lane))
            continue;
        /* An alarm may be behind the head of a high lane, so those never wait. */
        int64_t due_ms = lane < LANE_CLASS_COUNT ? 0 : outbox->dues_ms[lane];
        if (!due_ms || due_ms < clock_uptime_ms() + HOUR_MS)
            return lane;
        if (patient == OUTBOX_IDLE)
            patient = LANE_COUNT + lane;
    }
    return patient;
}

/* A retry may well close the channel, which would put its neighbours in doubt. */
static bool goes_alone(const struct outbox *outbox, unsigned lane)
{
    return outbox->alone_count || (is_retry(lane) && !outbox->retries_succeed);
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
    if (goes_alone(outbox, lane) || outbox->last_went_alone)
        return true;
    if (!has_long_delays(outbox, lane))
        return false;
    /* A pass starts only once nothing of its lane is on its way. */
    return outbox->count >= LONG_DELAYS_WINDOW || pass_due_ms(outbox, lane) <= clock_uptime_ms();
}

static unsigned choose_lane(const struct outbox *outbox)
{
    unsigned urgency = outbox->count < OUTBOX_WINDOW ? outbox_urgency(outbox) : OUTBOX_IDLE;
    unsigned lane = urgency == OUTBOX_IDLE ? NO_LANE : urgency % LANE_COUNT;
    bool must_wait = lane != NO_LANE && outbox->count && must_wait_for_answers(outbox, lane);
    return must_wait ? NO_LANE : lane;
}

static bool has_flight_in(const struct outbox *outbox, unsigned lane)
{
    for (size_t place = 0; place < outbox->count; place++)
        if (outbox->flights[(outbox->first + place) % OUTBOX_WINDOW].lane == lane)
            return true;
    return false;
}

static bool has_detour(const struct outbox *outbox, unsigned lane)
{
    return outbox->setbacks->detours[lane].kept.index > log_start(log_of(outbox, lane)).index;
}

/* Whether all behind those that stay has been dealt with. */
static bool detour_is_done(const struct outbox *outbox, unsigned lane)
{
    return !outbox->count && has_detour(outbox, lane) &&
           outbox->setbacks->detours[lane].passed.index == log_end(log_of(outbox, lane)).index;
}

int64_t outbox_due_ms(const struct outbox *outbox)
{
    if (choose_lane(outbox) != NO_LANE)
        return 0;
    const struct setbacks *setbacks = outbox->setbacks;
    int64_t due_ms = outbox->stalled_lanes ? outbox->stall.due_ms : INT64_MAX;
    if (count_retries(outbox) && setbacks->retry.due_ms < due_ms)
        due_ms = setbacks->retry.due_ms;
    for (unsigned lane = 0; lane < LANE_COUNT; lane++) {
        if (detour_is_done(outbox, lane) && setbacks->detour_pause.due_ms < due_ms)
            due_ms = setbacks->detour_pause.due_ms;
        if (pass_due_ms(outbox, lane) < due_ms && !has_flight_in(outbox, lane))
            due_ms = pass_due_ms(outbox, lane);
    }
    return due_ms;
}

/* Frees the room of what has gone past, and starts again with those that stayed. */
static void end_detours_if_due(struct outbox *outbox, int64_t now_ms)
{
    struct setbacks *setbacks = outbox->setbacks;
    if (now_ms < setbacks->detour_pause.due_ms)
        return;
    for (unsigned lane = 0; lane < LANE_COUNT; lane++) {
        if (!detour_is_done(outbox, lane))
            continue;
        backoff_pause(&setbacks->detour_pause, now_ms, 10 * MINUTE_MS);
        if (log_cut(log_of(outbox, lane), setbacks->detours[lane].kept)) {
            setbacks->detours[lane].kept.index = 0;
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
        /* A detour cannot end while a skipped message is in its way. */
        outbox->setbacks->detours[lane].kept.index = 0;
        log_reader_rest(&outbox->readers[lane]);
        outbox->readers[lane] = log_reader_at(log_start(log));
    }
}

static void start_round_if_due(struct outbox *outbox, int64_t now_ms)
{
    if (!count_retries(outbox)) {
        outbox->setbacks->retry = (struct backoff){0};
    } else if (now_ms >= outbox->setbacks->retry.due_ms) {
        for (unsigned rank = 0; rank < PRIORITY_COUNT; rank++) {
            const struct log *log = log_of(outbox, rank * LANE_CLASS_COUNT + LANE_RETRY);
            outbox->rounds[rank] = (struct round){.end_index = log_end(log).index};
        }
        backoff_pause(&outbox->setbacks->retry, now_ms, 10 * MINUTE_MS);
    }
}

static void stall(struct outbox *outbox, unsigned lane, const struct error *error)
{
    report_change(&outbox->spool->trouble, error);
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

static enum flight_state judge(const struct outbox *outbox, const struct message *message,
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

bool outbox_next(struct outbox *outbox, uint32_t tag, struct message *message)
{
    struct instant now = timekeeper_now(outbox->timekeeper);
    if (now.uptime_ms >= outbox->stall.due_ms)
        outbox->stalled_lanes = 0;
    end_detours_if_due(outbox, now.uptime_ms);
    start_round_if_due(outbox, now.uptime_ms);
    start_passes_if_due(outbox, now.uptime_ms);

    unsigned skip_count = 0;
    for (unsigned lane; skip_count < SKIPS_IN_A_TURN && (lane = choose_lane(outbox)) != NO_LANE;) {
        struct log_reader *reader = &outbox->readers[lane];
        struct error error;
        uint64_t seq = 0;
        enum log_result result =
            log_read(reader, log_of(outbox, lane), &outbox->record, &seq, &error);
        if (result == LOG_FAILED) {
            stall(outbox, lane, &error);
            continue;
        }
        bool intact = result == LOG_RECORD && decode(outbox, &outbox->record, seq, message);
        enum flight_state state = intact                    ? judge(outbox, message, now)
                                  : result == LOG_TOMBSTONE ? FLIGHT_CANCELLED
                                                            : FLIGHT_DAMAGED;
        if (skip(outbox, lane, state, message, now)) {
            skip_count++;
            continue;
        }
        *flight_at(outbox, outbox->count++) = (struct flight){
            .after = reader->position,
            .size_bytes = (uint32_t)outbox->record.size,
            .tag = tag,
            .seq = (uint32_t)seq,
            .lane = (uint8_t)lane,
            .state = (uint8_t)state,
        };
        int64_t wait_ms = state == FLIGHT_SENT ? timing_broker_wait_ms(message, now) : 0;
        outbox->dues_ms[lane] = wait_ms > 0 && is_ready(outbox, lane) ? now.uptime_ms + wait_ms : 0;
        outbox->last_went_alone = goes_alone(outbox, lane);
        if (outbox->alone_count)
            outbox->alone_count--;
        if (state == FLIGHT_SENT)
            return true;
    }
    outbox_done_reading(outbox);
    return false;
}

void outbox_done_reading(struct outbox *outbox)
{
    buffer_clear(&outbox->record);
}

void outbox_confirm(struct outbox *outbox, uint32_t tag, bool multiple, bool taken)
{
    for (size_t place = 0; place < outbox->count; place++) {
        struct flight *flight = flight_at(outbox, place);
        int32_t ahead = (int32_t)(flight->tag - tag);
        if (ahead > 0)
            return;
        if (!is_answered(flight) && (multiple || ahead == 0))
            flight->state =
                taken && flight->state == FLIGHT_SENT ? FLIGHT_CONFIRMED : FLIGHT_REFUSED;
    }
}

void outbox_return(struct outbox *outbox, uint64_t seq)
{
    for (size_t place = 0; place < outbox->count; place++) {
        struct flight *flight = flight_at(outbox, place);
        /* With no `seq` to go by it could be any, and a duplicate is better than a loss. */
        if (flight->state == FLIGHT_SENT && (!seq || flight->seq == (uint32_t)seq))
            flight->state = FLIGHT_RETURNED;
    }
}

void outbox_label(struct outbox *outbox, unsigned label)
{
    flight_at(outbox, outbox->count - 1)->label = (uint8_t)label;
}

void outbox_requeue(struct outbox *outbox, unsigned label)
{
    for (size_t place = 0; place < outbox->count; place++) {
        struct flight *flight = flight_at(outbox, place);
        if (flight->label == label && flight->state == FLIGHT_CONFIRMED)
            flight->state = FLIGHT_DEFERRED;
    }
}

bool outbox_has_taken(const struct outbox *outbox, unsigned lane, uint64_t index)
{
    if (!is_behind_long_delay(outbox, lane, index))
        return index < outbox->readers[lane].position.index;
    for (size_t place = 0; place < outbox->count; place++) {
        const struct flight *flight = &outbox->flights[(outbox->first + place) % OUTBOX_WINDOW];
        if (flight->lane == lane && flight->after.index - 1 == index)
            return true;
    }
    return false;
}

bool outbox_awaits_answers(const struct outbox *outbox)
{
    for (size_t place = 0; place < outbox->count; place++)
        if (!is_answered(&outbox->flights[(outbox->first + place) % OUTBOX_WINDOW]))
            return true;
    return false;
}

/* drop-oldest may have taken it meanwhile. */
static bool is_in_spool(const struct outbox *outbox, const struct flight *flight)
{
    return flight->after.index > log_start(log_of(outbox, flight->lane)).index;
}

static bool copy_for_later(struct outbox *outbox, struct flight *flight, struct error *error)
{
    struct log_reader reader = log_reader_at(log_reader_place(flight->after, flight->size_bytes));
    struct buffer record = {0};
    struct message message;
    uint64_t seq = 0;
    enum log_result result = log_read(&reader, log_of(outbox, flight->lane), &record, &seq, error);
    bool copied = result != LOG_FAILED;
    if (result == LOG_RECORD && decode(outbox, &record, seq, &message))
        copied = spool_move(outbox->spool, &message, flight->state == FLIGHT_REFUSED, error);
    else if (copied)
        flight->state = FLIGHT_DAMAGED;
    log_reader_rest(&reader);
    buffer_free(&record);
    return copied;
}

static void count_loss(struct outbox *outbox, const struct log *log, uint64_t count)
{
    /* What log_cut() has thrown away leaves a gap too. */
    if (count <= log->tombstone_count)
        return;
    report("spool: %" PRIu64 " messages in %s are lost to damage", count - log->tombstone_count,
           log->name);
    counters_add(&outbox->spool->counters, COUNT_DAMAGED, count - log->tombstone_count);
}

static void count_outcome(struct outbox *outbox, const struct flight *flight)
{
    struct log *log = log_of(outbox, flight->lane);
    struct counters *counters = &outbox->spool->counters;
    const struct detour *detour = &outbox->setbacks->detours[flight->lane];
    if (flight->state == FLIGHT_DAMAGED) {
        count_loss(outbox, log,
                   flight->after.index -
                       (has_detour(outbox, flight->lane) ? detour->passed : log_start(log)).index);
    } else if (flight->state == FLIGHT_EXPIRED) {
        counters_add(counters, COUNT_EXPIRED, 1);
    } else if (flight->state == FLIGHT_CONFIRMED || flight->state == FLIGHT_REFUSED) {
        bool confirmed = flight->state == FLIGHT_CONFIRMED;
        counters_add(counters, confirmed ? COUNT_CONFIRMED : COUNT_REFUSALS, 1);
        if (is_retry(flight->lane) || !confirmed)
            outbox->retries_succeed = confirmed;
        if (is_retry(flight->lane) && !confirmed)
            outbox->rounds[flight->lane / LANE_CLASS_COUNT].refusals++;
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
        report_change(&outbox->spool->trouble, &error);
        long_delays_leave(long_delays, place.index, size_bytes, clock_uptime_ms());
    }
    return true;
}

static void release(struct outbox *outbox, const struct flight *flight)
{
    struct log *log = log_of(outbox, flight->lane);
    struct detour *detour = &outbox->setbacks->detours[flight->lane];
    if (release_in_place(outbox, flight))
        return;
    count_outcome(outbox, flight);
    if (flight->stays)
        detour->kept = flight->after;
    if (has_detour(outbox, flight->lane))
        detour->passed = flight->after;
    else
        log_release(log, flight->after, flight->state >= FLIGHT_CANCELLED);
}

static bool must_move(const struct outbox *outbox, const struct flight *flight)
{
    return (flight->state == FLIGHT_REFUSED || flight->state == FLIGHT_DEFERRED ||
            flight->state == FLIGHT_TOO_FAR) &&
           is_in_spool(outbox, flight);
}

void outbox_settle(struct outbox *outbox)
{
    /* A refused message is durable in its new lane before it leaves the old one. */
    struct error error;
    size_t settled = 0;
    bool has_copied = false;
    bool has_tried = false;
    for (; settled < outbox->count && is_answered(flight_at(outbox, settled)); settled++) {
        struct flight *flight = flight_at(outbox, settled);
        if (must_move(outbox, flight)) {
            flight->stays = !copy_for_later(outbox, flight, &error);
            has_copied |= !flight->stays;
            has_tried = true;
        }
    }
    bool is_durable = !has_tried || spool_commit(outbox->spool, &error);
    for (size_t place = 0; place < settled; place++) {
        struct flight *flight = flight_at(outbox, place);
        flight->stays |= !is_durable && must_move(outbox, flight);
        if (is_in_spool(outbox, flight))
            release(outbox, flight);
    }
    outbox->count -= settled;
    outbox->first = outbox->count ? (outbox->first + settled) % OUTBOX_WINDOW : 0;
    if (has_copied && is_durable)
        outbox->setbacks->detour_pause.ceiling_ms = 0;
    if (settled && !outbox->stalled_lanes)
        outbox->stall.ceiling_ms = 0;
}

void outbox_isolate_failure(struct outbox *outbox)
{
    struct flight *only = flight_at(outbox, 0);
    if (outbox->count == 1 && !is_answered(only)) {
        only->state = FLIGHT_REFUSED;
        outbox_settle(outbox);
    } else if (outbox->count > outbox->alone_count) {
        outbox->alone_count = outbox->count;
    }
}

void outbox_rewind(struct outbox *outbox)
{
    outbox->first = outbox->count = 0;
    outbox->long_delay_lanes = 0;
    for (unsigned lane = 0; lane < LANE_COUNT; lane++) {
        outbox->long_delays[lane] = (struct long_delays){0};
        log_reader_rest(&outbox->readers[lane]);
        outbox->readers[lane] =
            log_reader_at(has_detour(outbox, lane) ? outbox->setbacks->detours[lane].passed
                                                   : log_start(log_of(outbox, lane)));
    }
}
