#include "spool/retry_state.h"

#include "base/units.h"

enum {
    /* A round gives up after this many, since each costs airtime and a write to flash. */
    REFUSALS_IN_A_ROUND = 16,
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

static bool goes_singly(const struct retry_state *retry, unsigned lane)
{
    return retry->single_count || (lane_is_retry(lane) && !retry->retries_succeed);
}

bool retry_state_needs_empty_window(const struct retry_state *retry, unsigned lane)
{
    return goes_singly(retry, lane) || retry->last_went_singly;
}

void retry_state_send_singly(struct retry_state *retry, size_t count)
{
    if (count > retry->single_count)
        retry->single_count = count;
}

void retry_state_count_sent(struct retry_state *retry, unsigned lane)
{
    retry->last_went_singly = goes_singly(retry, lane);
    if (retry->single_count)
        retry->single_count--;
}

void retry_state_count_answer(struct retry_state *retry, unsigned lane, bool is_confirmed)
{
    if (lane_is_retry(lane) || !is_confirmed)
        retry->retries_succeed = is_confirmed;
    if (lane_is_retry(lane) && !is_confirmed)
        retry->rounds[lane_rank(lane)].refusal_count++;
}
