#include "spool/preallocation.h"

#include "spool/size_limits.h"

enum {
    /* A file grows in steps of this size, and each step costs a commit of the journal. */
    STEP_BYTES = 32 * 1024,
    /* Every byte that overwrites a zero is written twice. For a larger commit, that would cost
     * about as much as the journal does. */
    SMALL_COMMIT_BYTES = 4 * 1024,
    /* A segment with zeros stays until it is full, even if all its messages are confirmed. While
     * the agent is down, nobody can free that room, so such segments get this share of max_size. */
    MAX_SIZE_SHARE = 16,
};

static bool needs_zeros(const struct log *log)
{
    uint32_t end = log_written_end(log).offset;
    uint32_t unsynced_bytes = end - log_end(log).offset;
    return unsynced_bytes && unsynced_bytes <= SMALL_COMMIT_BYTES && end >= log->zeros_end;
}

static bool has_room(const struct lanes *lanes, const struct log *log, uint32_t zeros_end,
                     uint64_t drop_folder_bytes)
{
    uint64_t kept_bytes = zeros_end;
    for (unsigned number = 0; number < LOG_COUNT; number++)
        if (&lanes->logs[number] != log)
            kept_bytes += lanes->logs[number].zeros_end;
    if (kept_bytes > lanes->max_size_bytes / MAX_SIZE_SHARE)
        return false;
    /* With less to spare, the zeros would soon have to make room for messages. */
    uint64_t wanted_bytes = 2 * (uint64_t)(zeros_end - log_written_end(log).offset);
    return lanes_size_bytes(lanes) + drop_folder_bytes + wanted_bytes <=
           spool_intake_limit(lanes->max_size_bytes);
}

void preallocation_extend(struct lanes *lanes, uint64_t drop_folder_bytes)
{
    if (!TARRY_WITH_PREALLOCATION)
        return;
    for (unsigned number = 0; number < LOG_COUNT; number++) {
        struct log *log = lanes_log_at(lanes, number);
        if (!needs_zeros(log))
            continue;
        uint32_t end = log_written_end(log).offset;
        uint32_t zeros_end = (end / STEP_BYTES + 1) * STEP_BYTES;
        if (zeros_end > lanes->segment_bytes)
            zeros_end = lanes->segment_bytes;
        if (zeros_end > end && has_room(lanes, log, zeros_end, drop_folder_bytes))
            log_preallocate(log, zeros_end);
    }
}
