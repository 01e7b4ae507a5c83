/* Decides when the messages that the broker has refused are tried again, and which messages are
 * sent singly.
 *
 * Retries go in rounds, with growing pauses between them. A round is one pass over each retry lane.
 * A refusal can close the channel, which leaves it open whether the other messages in flight have
 * arrived. So a message that is likely to be refused is sent with no other in flight. */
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
    /* Messages still to be sent singly, to find the one that the broker has refused. */
    size_t single_count;
    bool last_went_singly;
};

/* Forgets all but the pause. A new connection may get other answers. */
void retry_state_start_connection(struct retry_state *retry);
void retry_state_end_pause(struct retry_state *retry);

void retry_state_start_round_if_due(struct retry_state *retry, struct lanes *lanes,
                                    enum target target, int64_t now_ms);
/* Returns the index up to which this round may read a retry lane. */
uint64_t retry_state_round_end(const struct retry_state *retry, unsigned lane);

/* Whether the lane's next message has to wait until no other is in flight. */
bool retry_state_needs_empty_window(const struct retry_state *retry, unsigned lane);
void retry_state_send_singly(struct retry_state *retry, size_t count);
void retry_state_count_sent(struct retry_state *retry, unsigned lane);
void retry_state_count_answer(struct retry_state *retry, unsigned lane, bool is_confirmed);

#endif
