/* Keeps commands from starting while their cancels may still be waiting on the broker. It opens
 * once the queue's backlog is read, or when nothing has come for 10 s. */
#ifndef TARRY_COMMANDS_BACKLOG_BARRIER_H
#define TARRY_COMMANDS_BACKLOG_BARRIER_H

#include "inbox/index.h"
#include "message/message.h"
#include "uplink/delivery.h"

/* Zeroed, it is open. */
struct gate {
    uint64_t first_serial; /* of those that came in a backlog */
    int64_t overdue_ms; /* holds due before this were missed while the agent could not run them */
    int64_t opens_ms;
    bool has_had_clock;
};

/* For each part of a delivery. `next_serial` is the one that it would get. */
void gate_hear(struct gate *gate, const struct feed *feed, uint64_t next_serial);
/* Returns when it next has to be called. */
int64_t gate_update(struct gate *gate, struct feed *feed, struct instant now);
bool gate_stops(const struct gate *gate, const struct index_entry *entry);

#endif
