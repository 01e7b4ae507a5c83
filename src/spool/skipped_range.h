/* A message that has to move to another lane stays where it is if there is no room for its copy.
 * The messages behind it are sent all the same, but the lane's cursor cannot pass them. A skipped
 * range is the part of one lane that has been dealt with in this way. It ends when the messages
 * that stay have been dropped, or when the lane is cut behind them. */
#ifndef TARRY_SPOOL_SKIPPED_RANGE_H
#define TARRY_SPOOL_SKIPPED_RANGE_H

#include "store/log.h"

/* A zeroed range is not in force. */
struct skipped_range {
    struct log_position kept;   /* after the last message that stays */
    struct log_position passed; /* after the last message that was dealt with */
    uint32_t kept_count;
    bool has_tombstones;
};

bool skipped_range_is_in_force(const struct skipped_range *range, const struct log *log);
/* Whether the record with that index has been dealt with, though the cursor has not passed it. */
bool skipped_range_covers(const struct skipped_range *range, const struct log *log, uint64_t index);
/* Whether it is in force, and reaches to the end of its lane. */
bool skipped_range_is_done(const struct skipped_range *range, const struct log *log);
/* Returns the place before the first record that has not been dealt with. */
struct log_position skipped_range_next(const struct skipped_range *range, const struct log *log);

/* The record before `after` stays. */
void skipped_range_keep(struct skipped_range *range, struct log *log, struct log_position after);
/* The record before `after` is done with. It is released at once if no message stays before it. */
void skipped_range_pass(struct skipped_range *range, struct log *log, struct log_position after,
                        bool is_tombstone);
/* Call it when the record before `after`, which is in the range, has expired. Returns how many
 * messages that loses. It is 0 for one that lies between two that stay, and has been sent. */
uint32_t skipped_range_count_expired(struct skipped_range *range, struct log_position after);

/* Releases the rest of the range if the messages that stayed have been dropped. */
void skipped_range_follow_cursor(struct skipped_range *range, struct log *log);
/* Frees the room behind the messages that stay, and ends the range. It has to be done. */
bool skipped_range_cut(struct skipped_range *range, struct log *log);
/* Ends the range, so that all of it is sent again. */
void skipped_range_forget(struct skipped_range *range);

#endif
