/* Decides when the messages in the retry lanes are tried again.
 *
 * Retries go in rounds, with growing pauses between them. A round is one pass over each retry lane.
 * A refusal can close the channel, which leaves it open whether the other messages in flight have
 * arrived. So until a retry has succeeded, each is sent with no other in flight. That takes a few
 * round trips, and so they mostly wait until there is nothing else to send. */
#ifndef TARRY_SPOOL_RETRY_STATE_H
#define TARRY_SPOOL_RETRY_STATE_H

#include "runtime/backoff.h"
#include "spool/lanes.h"

struct retry_round {
    uint64_t end_index;
    unsigned refusal_count;
};

/* A zeroed state has seen no refusal. */
struct retry_state {
    struct backoff pause;
    struct retry_round rounds[PRIORITY_COUNT];
    bool retries_succeed;
};

/* Forgets all but the pause. A new connection may get other answers. */
void retry_state_start_connection(struct retry_state *retry);
void retry_state_end_pause(struct retry_state *retry);

void retry_state_start_round_if_due(struct retry_state *retry, struct lanes *lanes,
                                    enum target target, int64_t now_ms);
/* Returns the index up to which this round may read a retry lane. */
uint64_t retry_state_round_end(const struct retry_state *retry, unsigned lane);
/* Call it when a message has moved to the end of its retry lane without having had its try. */
void retry_state_extend_round(struct retry_state *retry, unsigned lane);

/* Whether the lane's next message has to be the only one in flight. */
bool retry_state_goes_singly(const struct retry_state *retry, unsigned lane);
/* Whether the lane's next message has to wait for all other lanes. */
bool retry_state_goes_last(const struct retry_state *retry, unsigned lane);
void retry_state_count_answer(struct retry_state *retry, unsigned lane, bool is_confirmed);

#endif
