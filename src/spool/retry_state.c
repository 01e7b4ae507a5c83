#include "spool/retry_state.h"

#include "base/units.h"

enum {
    /* A round gives up after this many, since each costs airtime and a write to flash. */
    REFUSALS_IN_A_ROUND = 16,
    /* Rounds that are this far apart can each afford one try ahead of a backlog. */
    RARE_ROUNDS_MS = 30 * SECOND_MS,
};

void retry_state_start_connection(struct retry_state *retry)
{
    *retry = (struct retry_state){.pause = retry->pause};
}

void retry_state_end_pause(struct retry_state *retry)
{
    backoff_reset(&retry->pause);
}

void retry_state_start_round_if_due(struct retry_state *retry, struct lanes *lanes,
                                    enum target target, int64_t now_ms)
{
    if (!lanes_count_class(lanes, target, LANE_RETRY)) {
        backoff_reset(&retry->pause);
        return;
    }
    if (now_ms < retry->pause.due_ms)
        return;
    for (unsigned rank = 0; rank < PRIORITY_COUNT; rank++) {
        const struct log *log = lanes_log(lanes, target, lane_number(rank, LANE_RETRY));
        retry->rounds[rank] = (struct retry_round){.end_index = log_end(log).index};
    }
    backoff_pause(&retry->pause, now_ms, 10 * MINUTE_MS);
}

uint64_t retry_state_round_end(const struct retry_state *retry, unsigned lane)
{
    const struct retry_round *round = &retry->rounds[lane_rank(lane)];
    return round->refusal_count < REFUSALS_IN_A_ROUND ? round->end_index : 0;
}

void retry_state_extend_round(struct retry_state *retry, unsigned lane)
{
    retry->rounds[lane_rank(lane)].end_index++;
}

bool retry_state_goes_singly(const struct retry_state *retry, unsigned lane)
{
    return lane_is_retry(lane) && !retry->retries_succeed;
}

bool retry_state_goes_last(const struct retry_state *retry, unsigned lane)
{
    if (!retry_state_goes_singly(retry, lane))
        return false;
    /* An alarm must not wait for a backlog, and no retry for one that never ends. */
    bool is_first_try = !retry->rounds[lane_rank(lane)].refusal_count;
    return !is_first_try || (!lane_is_high(lane) && retry->pause.ceiling_ms < RARE_ROUNDS_MS);
}

void retry_state_count_answer(struct retry_state *retry, unsigned lane, bool is_confirmed)
{
    if (lane_is_retry(lane) || !is_confirmed)
        retry->retries_succeed = is_confirmed;
    if (lane_is_retry(lane) && !is_confirmed)
        retry->rounds[lane_rank(lane)].refusal_count++;
}
