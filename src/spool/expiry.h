/* Drops the expired messages of one target while they wait, so that they leave room for new ones.
 * It looks only at the head of each lane, whether or not that is in flight. The outbox drops any
 * other expired message when its turn comes. */
#ifndef TARRY_SPOOL_EXPIRY_H
#define TARRY_SPOOL_EXPIRY_H

#include "spool/lanes.h"
#include "spool/outbox.h"
#include "state/timekeeper.h"

/* What was learnt from the message at the head of one lane. */
struct lane_head {
    uint64_t index;
    int64_t read_ms;
    int64_t due_ms; /* the uptime at which to look at it again */
};

struct expiry {
    struct lanes *lanes;
    enum target target;
    struct counters *counters;
    const struct timekeeper *timekeeper;
    bool had_clock;
    int64_t due_ms; /* the uptime by which the next step is needed */
    struct lane_head heads[LANE_COUNT];
};

void expiry_open(struct expiry *expiry, struct lanes *lanes, enum target target,
                 struct counters *counters, const struct timekeeper *timekeeper);
void expiry_step(struct expiry *expiry, struct outbox *outbox);
/* Forgets what it has learnt. It is for a change to a head that does not move it, such as a cancel.
 */
void expiry_look_again(struct expiry *expiry);

#endif
