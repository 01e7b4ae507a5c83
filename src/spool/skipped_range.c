#include "spool/skipped_range.h"

bool skipped_range_is_in_force(const struct skipped_range *range, const struct log *log)
{
    return range->kept.index > log_start(log).index;
}

bool skipped_range_covers(const struct skipped_range *range, const struct log *log, uint64_t index)
{
    return index >= log_start(log).index && index < range->passed.index;
}

bool skipped_range_is_done(const struct skipped_range *range, const struct log *log)
{
    return skipped_range_is_in_force(range, log) && range->passed.index == log_end(log).index;
}

struct log_position skipped_range_next(const struct skipped_range *range, const struct log *log)
{
    return range->passed.index > log_start(log).index ? range->passed : log_start(log);
}

void skipped_range_keep(struct skipped_range *range, struct log *log, struct log_position after)
{
    skipped_range_follow_cursor(range, log);
    range->kept = after;
    range->passed = after;
    range->kept_count++;
}

void skipped_range_pass(struct skipped_range *range, struct log *log, struct log_position after,
                        bool is_tombstone)
{
    range->passed = after;
    range->has_tombstones |= is_tombstone;
    skipped_range_follow_cursor(range, log);
}

uint32_t skipped_range_count_expired(struct skipped_range *range, struct log_position after)
{
    /* Only the place of the last one that stays is known, so the count is right once that goes. */
    if (after.index >= range->kept.index)
        return after.index == range->kept.index ? range->kept_count : 0;
    if (range->kept_count <= 1)
        return 0;
    range->kept_count--;
    return 1;
}

void skipped_range_follow_cursor(struct skipped_range *range, struct log *log)
{
    if (skipped_range_is_in_force(range, log))
        return;
    log_release(log, range->passed, range->has_tombstones);
    skipped_range_forget(range);
}

bool skipped_range_cut(struct skipped_range *range, struct log *log)
{
    if (!log_cut(log, range->kept))
        return false;
    skipped_range_forget(range);
    return true;
}

void skipped_range_forget(struct skipped_range *range)
{
    *range = (struct skipped_range){0};
}
