/* Keeps track of the messages in one lane whose delays are longer than the broker can do.
 *
 * The outbox reads the lane in passes, and skips those messages. The lane's cursor cannot move past
 * a skipped message, so what is sent from behind it becomes a tombstone in place. A further pass
 * starts when a skipped message can be sent, or when the tombstones waste too much room. In that
 * case the pass moves the skipped messages to the lane's end, so that the cursor can go on. */
#ifndef TARRY_SPOOL_LONG_DELAYS_H
#define TARRY_SPOOL_LONG_DELAYS_H

#include "message/message.h"

/* The state of one pass. */
struct long_delays {
    bool has_skipped;
    bool has_reached_end;
    bool had_clock;
    bool could_not_move;
    uint64_t first_index; /* of those that are skipped */
    uint64_t move_below;  /* those before this index are moved, and not skipped */
    uint64_t skipped_bytes;
    uint64_t tombstone_bytes;
    int64_t first_met_ms;
    int64_t within_reach_ms; /* the uptime at which the first of them can be sent */
};

void long_delays_reset(struct long_delays *lane);
/* Call it for each message that is `excess_ms` too far ahead. It returns whether to move it. */
bool long_delays_meet(struct long_delays *lane, uint64_t index, int64_t excess_ms,
                      struct instant now);
/* The record stays where it is. */
void long_delays_skip(struct long_delays *lane, uint64_t index, uint64_t size_bytes);
/* The same for one that could not be moved, or not be made a tombstone. */
void long_delays_leave(struct long_delays *lane, uint64_t index, uint64_t size_bytes,
                       int64_t now_ms);
void long_delays_count_tombstone(struct long_delays *lane, uint64_t size_bytes);
void long_delays_reach_end(struct long_delays *lane);
void long_delays_follow_cursor(struct long_delays *lane, uint64_t cursor_index);

/* Whether this pass skips or moves messages. */
bool long_delays_are_there(const struct long_delays *lane);
/* Whether a skipped record is at that index or before it. */
bool long_delays_block(const struct long_delays *lane, uint64_t index);

/* Returns the uptime at which the next pass is due, once this one has reached the lane's end. */
int64_t long_delays_next_pass_ms(const struct long_delays *lane, int64_t longest_delay_ms,
                                 bool has_clock);
void long_delays_start_pass(struct long_delays *lane, uint64_t end_index);

#endif
