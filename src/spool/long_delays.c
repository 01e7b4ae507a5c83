#include "spool/long_delays.h"

#include "base/units.h"

/* A step of the wall clock changes when a message with a time of day comes within reach. */
#define LONGEST_PAUSE_MS HOUR_MS

enum {
    /* A message may be sent at any time in its last `longest_delay_ms`. Passes are this share of
     * that apart, so that each sends many. */
    PAUSE_SHARE = 4,
    /* Skipped messages are moved once tombstones take this share of their room. */
    WASTE_SHARE = 4,
    LEAST_WASTE_BYTES = 4096,
    /* A pass sends again each refused message that had to stay. */
    LEAST_RETRY_PAUSE_MS = 5000,
};

void long_delays_reset(struct long_delays *lane)
{
    *lane = (struct long_delays){0};
}

bool long_delays_meet(struct long_delays *lane, uint64_t index, int64_t excess_ms,
                      struct instant now)
{
    int64_t within_reach_ms = now.uptime_ms + excess_ms;
    if (!lane->within_reach_ms) {
        lane->first_met_ms = now.uptime_ms;
        lane->had_clock = now.wall_ms != 0;
    }
    if (!lane->within_reach_ms || within_reach_ms < lane->within_reach_ms)
        lane->within_reach_ms = within_reach_ms;
    return index < lane->move_below && !lane->could_not_move;
}

void long_delays_skip(struct long_delays *lane, uint64_t index, uint64_t size_bytes)
{
    if (!long_delays_block(lane, index))
        lane->first_index = index;
    lane->has_skipped = true;
    lane->skipped_bytes += size_bytes;
}

void long_delays_leave(struct long_delays *lane, uint64_t index, uint64_t size_bytes,
                       int64_t now_ms)
{
    long_delays_skip(lane, index, size_bytes);
    if (!lane->first_met_ms)
        lane->first_met_ms = now_ms;
    lane->could_not_move = true;
}

void long_delays_count_tombstone(struct long_delays *lane, uint64_t size_bytes)
{
    lane->tombstone_bytes += size_bytes;
}

void long_delays_reach_end(struct long_delays *lane)
{
    lane->has_reached_end = true;
}

void long_delays_follow_cursor(struct long_delays *lane, uint64_t cursor_index)
{
    if (cursor_index >= lane->move_below)
        lane->move_below = 0;
}

bool long_delays_are_there(const struct long_delays *lane)
{
    return lane->has_skipped || lane->move_below;
}

bool long_delays_block(const struct long_delays *lane, uint64_t index)
{
    return lane->has_skipped && lane->first_index <= index;
}

static bool is_wasteful(const struct long_delays *lane)
{
    return lane->tombstone_bytes >= LEAST_WASTE_BYTES &&
           lane->tombstone_bytes > lane->skipped_bytes / WASTE_SHARE;
}

int64_t long_delays_next_pass_ms(const struct long_delays *lane, int64_t longest_delay_ms,
                                 bool has_clock)
{
    if (!lane->has_skipped)
        return INT64_MAX;
    /* With the date known, more of a delay from before the boot is known to have passed. */
    if (lane->within_reach_ms && has_clock && !lane->had_clock)
        return 0;
    if (is_wasteful(lane) && !lane->could_not_move)
        return 0;
    int64_t pause_ms = longest_delay_ms / PAUSE_SHARE;
    if (lane->could_not_move && pause_ms < LEAST_RETRY_PAUSE_MS)
        pause_ms = LEAST_RETRY_PAUSE_MS;
    int64_t due_ms = lane->first_met_ms + pause_ms;
    if (due_ms < lane->within_reach_ms)
        due_ms = lane->within_reach_ms;
    int64_t latest_ms = lane->first_met_ms + LONGEST_PAUSE_MS;
    return due_ms < latest_ms ? due_ms : latest_ms;
}

void long_delays_start_pass(struct long_delays *lane, uint64_t end_index)
{
    *lane = (struct long_delays){.move_below = is_wasteful(lane) ? end_index : 0};
}
