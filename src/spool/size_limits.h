/* How [spool] max_size is shared out. The drop folder is under the same cap as the spool. */
#ifndef TARRY_SPOOL_SIZE_LIMITS_H
#define TARRY_SPOOL_SIZE_LIMITS_H

#include "base/error.h"

#include <stdint.h>

/* Returns how much all messages together may take. The rest is for cursors and counters. */
uint64_t spool_hard_limit(uint64_t max_size_bytes);
/* Returns how much of that is kept for results, retries and the import of the drop folder. */
uint64_t spool_reserve_bytes(uint64_t max_size_bytes);
/* Returns how much may be in use after a new message, which is all but the reserve. */
uint64_t spool_intake_limit(uint64_t max_size_bytes);
/* Sets ERROR_SPOOL_FULL, and returns false. */
bool spool_refuse_as_full(uint64_t max_size_bytes, struct error *error);

#endif
