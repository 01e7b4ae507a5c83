/* Counts the messages that leave the spool. A closed batch is one record, but counts as all of its
 * readings, so that the figures of `status` mean the same with batches as without. */
#ifndef TARRY_SPOOL_TALLY_H
#define TARRY_SPOOL_TALLY_H

#include "message/message.h"
#include "state/counters.h"

/* Returns how many readings the message has besides its first. */
unsigned tally_further_readings(const struct message *message);
/* Counts that many records, which have held so many further readings. */
void tally_add(struct counters *counters, enum counter counter, uint64_t record_count,
               uint64_t further_count);

#endif
