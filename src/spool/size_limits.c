#include "spool/size_limits.h"

#include "base/units.h"

enum {
    /* For the checkpoints of all lanes, and for the counters. */
    BOOKKEEPING_BYTES = 9 * 1024,
};

uint64_t spool_hard_limit(uint64_t max_size_bytes)
{
    return max_size_bytes - BOOKKEEPING_BYTES;
}

uint64_t spool_reserve_bytes(uint64_t max_size_bytes)
{
    return max_size_bytes / 16;
}

uint64_t spool_intake_limit(uint64_t max_size_bytes)
{
    return spool_hard_limit(max_size_bytes) - spool_reserve_bytes(max_size_bytes);
}

bool spool_refuse_as_full(uint64_t max_size_bytes, struct error *error)
{
    return FAIL(error, ERROR_SPOOL_FULL, "the spool is full: max_size is %s",
                units_format_size((int64_t)max_size_bytes).text);
}
