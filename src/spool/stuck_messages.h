/* Keeps track of the large messages of one target that were under way when the link dropped.
 *
 * A message that is cut off twice is stuck: it may never fit between two drops. It steps aside to
 * its retry lane, and its further tries have growing pauses between them. While one is stuck,
 * another that is as large steps aside without a try, or after one try if its priority is high.
 * This is kept in RAM, so it is learnt anew after a restart. */
#ifndef TARRY_SPOOL_STUCK_MESSAGES_H
#define TARRY_SPOOL_STUCK_MESSAGES_H

#include "runtime/backoff.h"
#include "spool/lanes.h"
#include "spool/outbox.h"

enum {
    /* If the link drops in a smaller message, its size is not to blame. */
    STUCK_LEAST_BYTES = 8 * 1024,
};

/* Where a message is in the spool. */
struct lane_place {
    unsigned lane;
    uint64_t index;
};

struct stuck_message;

/* Zeroed, it knows of none. */
struct stuck_messages {
    struct stuck_message *slots[OUTBOX_MAX_STUCK]; /* a free one is NULL */
    struct backoff pause;
};

void stuck_messages_close(struct stuck_messages *stuck);
void stuck_messages_end_pause(struct stuck_messages *stuck);

/* The link has dropped in this message. `has_followers` says whether its lane has more behind. */
void stuck_messages_count_try(struct stuck_messages *stuck, struct lane_place place,
                              const struct message *message, bool has_followers, int64_t now_ms);
/* Whether the message has to move to the end of its retry lane, in place of being sent. */
bool stuck_messages_must_move(const struct stuck_messages *stuck, struct lane_place place,
                              const struct message *message);
bool stuck_messages_have(const struct stuck_messages *stuck, struct lane_place place);
/* `to` is `from` if there was no room to move it. */
void stuck_messages_follow_move(struct stuck_messages *stuck, struct lane_place from,
                                struct lane_place to);
/* Call it when the broker has had all of a message. Returns whether that was a stuck one. */
bool stuck_messages_forget(struct stuck_messages *stuck, struct lane_place place);
/* Forgets those that have left the spool in another way, and those whose move was undone. */
void stuck_messages_follow_cursors(struct stuck_messages *stuck, struct lanes *lanes,
                                   enum target target);

/* Fills in all but `retry_in_ms`, and returns how many there are. */
size_t stuck_messages_list(const struct stuck_messages *stuck,
                           struct outbox_stuck list[OUTBOX_MAX_STUCK]);

#endif
