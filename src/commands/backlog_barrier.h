/* Keeps commands from starting while their cancels may still be waiting on the broker. The barrier
 * lifts once the backlog of the queue has been read, or when nothing has come for 10 s. */
#ifndef TARRY_COMMANDS_BACKLOG_BARRIER_H
#define TARRY_COMMANDS_BACKLOG_BARRIER_H

#include "inbox/inbox.h"

/* The commands that have to wait. A field that is 0 stops none. */
struct barrier_limits {
    uint64_t first_serial; /* those from this one on came in a backlog */
    int64_t overdue_ms; /* holds due before this were missed while the agent could not run them */
};

/* A zeroed barrier is lifted. */
struct backlog_barrier {
    struct barrier_limits limits;
    bool is_subscribed;
    uint32_t backlog_count; /* of the deliveries that were waiting, and are yet to come */
    int64_t lifts_ms;
    bool has_had_clock;
};

/* The consumer has subscribed, and the broker says that so many deliveries are waiting. */
void backlog_barrier_subscribe(struct backlog_barrier *barrier, uint32_t waiting_count);
/* The subscription has ended, and the broker has taken back so many deliveries. */
void backlog_barrier_unsubscribe(struct backlog_barrier *barrier, uint32_t returned_count);
/* Call it for each part of a delivery. `serial` is the one that the command would get. */
void backlog_barrier_take_part(struct backlog_barrier *barrier, uint64_t serial, int64_t now_ms);
void backlog_barrier_end_delivery(struct backlog_barrier *barrier);
/* Returns the uptime at which it next has to be called. */
int64_t backlog_barrier_update(struct backlog_barrier *barrier, struct instant now);

bool barrier_limits_stop(const struct barrier_limits *limits, const struct inbox_entry *entry);

#endif
