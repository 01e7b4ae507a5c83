#include "inbox/room.h"

enum {
    CHECKPOINTS_BYTES = 144,
};

uint64_t room_share_bytes(const struct journal *journal, unsigned divisor)
{
    return (uint64_t)journal->settings->inbox_bytes / divisor;
}

/* Returns what is left after `used_bytes`, and after the room to write a segment's records again.
 */
static int64_t left_after(const struct journal *journal, uint64_t used_bytes, uint64_t size_bytes)
{
    uint64_t largest_bytes = index_largest_bytes(&journal->index);
    /* Their notes go into them, and make them a little larger. */
    uint64_t spare_bytes = journal_segment_bytes(journal) * 3 / 2 +
                           (size_bytes > largest_bytes ? size_bytes : largest_bytes);
    return journal->settings->inbox_bytes - (int64_t)(CHECKPOINTS_BYTES + used_bytes + spare_bytes);
}

int64_t room_left_bytes(const struct journal *journal, uint64_t size_bytes, unsigned reserve_share)
{
    uint64_t reserve_bytes = room_share_bytes(journal, reserve_share);
    return left_after(journal, journal->index.stats.size_bytes + reserve_bytes, size_bytes);
}

bool room_needs_compaction(const struct journal *journal)
{
    uint64_t needed_bytes = journal->index.stats.size_bytes;
    uint64_t log_bytes = journal->log.size_bytes;
    if (log_start(&journal->log).index < journal->damaged_below)
        return true;
    /* The log is kept short, so that a start reads little more than what still counts. */
    if (log_bytes > 3 * (needed_bytes + journal_segment_bytes(journal)))
        return true;
    /* Starting before the log is full spares a write the wait for many segments. */
    uint64_t margin_bytes = room_share_bytes(journal, ROOM_LAST_RESERVE_SHARE);
    return log_bytes >
               needed_bytes + room_share_bytes(journal, ROOM_RESERVE_SHARE) - margin_bytes &&
           left_after(journal, log_bytes + margin_bytes, 0) < 0;
}

bool room_write(struct journal *journal, const struct command *command)
{
    const struct log *log = &journal->log;
    uint64_t size_bytes = journal_size_of(journal, command);
    uint64_t lap_end = log_written_end(log).index;
    while (left_after(journal, log->size_bytes + size_bytes, size_bytes) < 0) {
        /* With max_size lowered, what is in the inbox has to be able to end all the same. */
        if (left_after(journal, journal->index.stats.size_bytes, 0) < 0)
            break;
        if (log_start(log).index >= lap_end || !journal_compact(journal))
            return false;
    }
    return journal_write(journal, command);
}
