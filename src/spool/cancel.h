/* Cancels the messages in the spool that have a given id, a bounded number in each turn. A message
 * becomes a tombstone in place. A closed batch is replaced by a copy without that reading. */
#ifndef TARRY_SPOOL_CANCEL_H
#define TARRY_SPOOL_CANCEL_H

#include "spool/batch_closer.h"
#include "spool/outbox.h"
#include "spool/spool.h"

struct cancel_services {
    struct lanes *lanes;
    struct cap *cap;
    struct counters *counters;
    struct outbox *const *outboxes; /* one for each target */
    const struct batch_closer *closer;
};

struct cancel_counts {
    size_t cancelled_count;
    size_t taken_count; /* they may already be on their way to the broker */
    bool has_written;
};

/* Does one turn's work of spool_cancel(). No transaction of the lanes may be open. */
bool cancel_step(const struct cancel_services *services, struct span id,
                 struct spool_bookmark *bookmark, struct cancel_counts *counts,
                 struct error *error);

#endif
