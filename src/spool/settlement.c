#include "spool/settlement.h"

#include "spool/reading_budget.h"

static bool must_move(const struct backlog *backlog, const struct flight *flight)
{
    return flight_moves(flight) && backlog_still_has(backlog, flight);
}

static unsigned retry_lane_of(const struct flight *flight)
{
    return lane_number(lane_rank(flight->lane), LANE_RETRY);
}

static void follow_stuck_message(struct backlog *backlog, const struct flight *flight,
                                 bool is_copied)
{
    const struct lane_place from = {.lane = flight->lane, .index = flight_index(flight)};
    struct lane_place to = from;
    if (is_copied) {
        to.lane = retry_lane_of(flight);
        to.index = log_written_end(backlog_log(backlog, to.lane)).index - 1;
    }
    stuck_messages_follow_move(&backlog->stuck, from, to);
    if (is_copied && to.lane == from.lane)
        retry_state_extend_round(&backlog->retry, to.lane);
}

/* Returns whether the flight may be released once the copy is durable. */
static bool copy_for_later(struct window *window, size_t place, struct backlog *backlog,
                           struct cap *cap)
{
    const struct flight *flight = window_at(window, place);
    struct buffer record = {0};
    struct message message;
    enum log_result result = backlog_fetch(backlog, flight, &record, &message);
    bool is_copied = false;
    if (result == LOG_RECORD) {
        struct error unused;
        bool is_retried = flight->state == FLIGHT_REFUSED || flight->state == FLIGHT_STUCK;
        is_copied = cap_add_copy(cap, &message, is_retried ? LANE_RETRY : lane_class_for(&message),
                                 &unused);
    }
    buffer_free(&record);
    if (TARRY_WITH_STUCK_MESSAGES && flight->state == FLIGHT_STUCK)
        follow_stuck_message(backlog, flight, is_copied);
    if (result == LOG_GAP)
        window_set_state(window, place, FLIGHT_DAMAGED);
    return is_copied || result == LOG_GAP;
}

/* Copies those of the oldest flights that move to their new lanes. One whose copy fails stays where
 * it is. Returns how many of the flights it has come past. */
static size_t copy_those_that_move(struct window *window, size_t count, struct backlog *backlog,
                                   struct cap *cap)
{
    size_t first = 0;
    while (first < count && !must_move(backlog, window_at(window, first)))
        first++;
    if (first == count)
        return count;

    bool has_copied = false;
    struct reading_budget budget = {0};
    lanes_begin(backlog->lanes);
    for (size_t place = first; place < count; place++) {
        if (!must_move(backlog, window_at(window, place)))
            continue;
        if (copy_for_later(window, place, backlog, cap))
            has_copied = true;
        else
            window_let_stay(window, place);
        if (!reading_budget_spend(&budget, window_at(window, place)->size_bytes))
            count = place + 1;
    }
    struct error error;
    if (lanes_commit(backlog->lanes, &error)) {
        if (has_copied)
            backlog_note_room(backlog);
        return count;
    }
    if (TARRY_WITH_STUCK_MESSAGES)
        stuck_messages_follow_cursors(&backlog->stuck, backlog->lanes, backlog->target);
    for (size_t place = first; place < count; place++)
        if (must_move(backlog, window_at(window, place)))
            window_let_stay(window, place);
    return count;
}

void settlement_apply(struct window *window, struct backlog *backlog, struct cap *cap)
{
    size_t count = copy_those_that_move(window, window_count_answered(window), backlog, cap);
    for (size_t place = 0; place < count; place++) {
        const struct flight *flight = window_at(window, place);
        if (backlog_still_has(backlog, flight))
            backlog_release(backlog, flight);
        else if (flight->has_expired)
            backlog_count_gone(backlog, flight, flight->state == FLIGHT_CONFIRMED);
    }
    window_remove_oldest(window, count);
}
