/* Drops expired messages while no link does, so that they leave room for new ones. It looks only at
 * the heads of the lanes. */
#ifndef TARRY_SPOOL_EXPIRY_H
#define TARRY_SPOOL_EXPIRY_H

#include "spool/spool.h"
#include "state/timekeeper.h"

/* Does nothing before `spool->sweep_due_ms`, which it then sets. Whoever changes the head of a
 * lane, or the trust in the clock, zeroes that. */
void sweep_expired(struct spool *spool, const struct timekeeper *timekeeper);

#endif
