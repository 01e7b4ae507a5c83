/* Keeps commands from starting while their cancels may still be waiting on the broker. The barrier
 * comes down for the backlog that a new subscription finds. It lifts once the notices in that
 * backlog have been seen, or when nothing has come for 10 s. */
#ifndef TARRY_COMMANDS_BACKLOG_BARRIER_H
#define TARRY_COMMANDS_BACKLOG_BARRIER_H

#include "inbox/inbox.h"

/* The commands that have to wait. A field that is 0 stops none. */
struct barrier_limits {
    uint64_t first_serial; /* those from this one on came in a backlog */
    int64_t overdue_ms; /* holds due before this were missed while the agent could not run them */
};

/* A zeroed barrier is lifted, and armed. */
struct backlog_barrier {
    struct barrier_limits limits;
    bool has_seen_notices; /* since it was last armed */
    int64_t down_since_ms;
    bool has_had_clock;
};

/* What has been read of the agent's queues. */
enum notices_seen {
    NOTICES_UNSEEN,
    /* The cancel queue is read. A binding may be missing, so the rest of the backlog gets 10 s. */
    NOTICES_SEEN_AS_COPIES,
    NOTICES_SEEN,
};

/* It comes down again for the next delivery of a backlog. */
void backlog_barrier_arm(struct backlog_barrier *barrier);
/* Call it for each delivery of a backlog. `serial` is the one that the command would get. */
void backlog_barrier_take_delivery(struct backlog_barrier *barrier, uint64_t serial,
                                   int64_t now_ms);
/* `progress_ms` is when something last came. Returns the uptime at which it next has to be called.
 */
int64_t backlog_barrier_update(struct backlog_barrier *barrier, enum notices_seen seen,
                               int64_t progress_ms, struct instant now);

#endif
