#include "spool/cap.h"

#include "base/units.h"
#include "message/record.h"
#include "spool/size_limits.h"
#include "spool/tally.h"
#include "store/log_reader.h"

enum {
    /* A spool that is over its cap by more than this many segments shrinks by this many a turn. */
    SHRINK_SEGMENTS = 8,
};

/* What one message may do to find room. */
struct allowance {
    uint64_t limit_bytes;
    bool counts_drop_folder;
    bool may_drop;
};

void cap_open(struct cap *cap, struct lanes *lanes, struct counters *counters)
{
    *cap = (struct cap){.lanes = lanes, .counters = counters};
}

void cap_close(struct cap *cap)
{
    buffer_free(&cap->head);
}

void cap_configure(struct cap *cap, const struct spool_settings *settings)
{
    cap->max_size_bytes = (uint64_t)settings->max_size_bytes;
    cap->drops_oldest = settings->when_full == WHEN_FULL_DROP_OLDEST;
    cap->is_shrinking = false;
}

void cap_set_drop_folder_bytes(struct cap *cap, uint64_t size_bytes)
{
    cap->drop_folder_bytes = size_bytes;
}

uint64_t cap_used_bytes(const struct cap *cap)
{
    return lanes_size_bytes(cap->lanes) + cap->drop_folder_bytes;
}

bool cap_is_reached(const struct cap *cap)
{
    return !cap->drops_oldest &&
           cap_used_bytes(cap) + KIB > spool_intake_limit(cap->max_size_bytes);
}

/* Returns the `seq` at the lane's head, or UINT64_MAX if it has no message. */
static uint64_t head_seq(struct log *lane)
{
    if (log_start(lane).index == log_written_end(lane).index)
        return UINT64_MAX;
    struct log_reader reader = log_reader_at(log_start(lane));
    struct buffer record = {0};
    struct error unused;
    uint64_t seq = 0;
    if (log_read(&reader, lane, &record, &seq, &unused) == LOG_END)
        seq = log_last_serial(lane);
    log_reader_rest(&reader);
    buffer_free(&record);
    return seq;
}

static struct log *find_oldest_lane(struct cap *cap, enum target target, unsigned rank)
{
    struct log *oldest = NULL;
    uint64_t least_seq = UINT64_MAX;
    for (enum lane_class kind = 0; kind < LANE_CLASS_COUNT; kind++) {
        struct log *lane = lanes_log(cap->lanes, target, lane_number(rank, kind));
        uint64_t seq = head_seq(lane);
        if (seq < least_seq) {
            least_seq = seq;
            oldest = lane;
        }
    }
    return oldest;
}

/* Finds the lane with the oldest message of the lowest priority, but none above `priority`. */
static struct log *find_lane_to_drop_from(struct cap *cap, enum priority priority)
{
    for (unsigned rank = PRIORITY_COUNT; rank-- > lane_rank_of(priority);) {
        struct log *lane = find_oldest_lane(cap, TARGET_TELEMETRY, rank);
        if (!lane)
            lane = find_oldest_lane(cap, TARGET_COMMANDS, rank);
        if (lane)
            return lane;
    }
    return NULL;
}

/* What a lane's oldest segment holds, besides one message for each index. */
struct segment_survey {
    uint64_t tombstone_count; /* records that have already been sent or cancelled */
    uint64_t further_count;   /* of readings in its batches */
};

static struct segment_survey survey_oldest_segment(const struct cap *cap, struct log *lane)
{
    struct segment_survey survey = {0};
    if (!lane->tombstone_count && !counters_total(cap->counters, COUNT_FURTHER_READINGS))
        return survey;
    uint32_t oldest = log_oldest_segment(lane);
    struct log_reader reader = log_reader_at(log_start(lane));
    struct buffer record = {0};
    struct error unused;
    uint64_t seq;
    enum log_result result;
    do {
        uint64_t index = reader.position.index;
        result = log_read(&reader, lane, &record, &seq, &unused);
        bool is_in_oldest = reader.position.segment == oldest;
        struct message message;
        /* What log_cut() has thrown away is a gap, and counts as tombstones. */
        if (result == LOG_GAP || (result == LOG_TOMBSTONE && is_in_oldest))
            survey.tombstone_count += reader.position.index - index;
        if (result == LOG_RECORD && is_in_oldest && record_decode(buffer_span(&record), &message))
            survey.further_count += tally_further_readings(&message);
    } while (log_result_has_moved(result) && reader.position.segment == oldest);
    log_reader_rest(&reader);
    buffer_free(&record);
    if (result == LOG_FAILED || survey.tombstone_count > lane->tombstone_count)
        survey.tombstone_count = lane->tombstone_count;
    return survey;
}

/* Drops one segment of messages, and returns its size, or 0 if there was none. */
static uint64_t drop_segment(struct cap *cap, enum priority priority)
{
    struct log *lane = find_lane_to_drop_from(cap, priority);
    if (!lane)
        return 0;
    uint64_t size_bytes = log_oldest_segment_bytes(lane);
    struct segment_survey survey = survey_oldest_segment(cap, lane);
    uint64_t count = log_drop_oldest(lane, survey.tombstone_count);
    if (!count)
        return 0;
    if (count > survey.tombstone_count)
        tally_add(cap->counters, COUNT_OVERFLOW, count - survey.tombstone_count,
                  survey.further_count);

    struct error notice;
    error_set(&notice, ERROR_SPOOL_FULL, "the spool is full: dropping the oldest messages");
    trouble_log_add(&cap->overflow, &notice);
    /* A file that somebody has emptied or removed is progress too. */
    return size_bytes ? size_bytes : 1;
}

/* Drops segments of at least that size in all, with one set of syncs. Returns whether that has
 * freed any room. */
static bool drop_oldest(struct cap *cap, enum priority priority, uint64_t wanted_bytes)
{
    uint64_t before_bytes = lanes_size_bytes(cap->lanes);
    uint64_t dropped_bytes = 0;
    while (dropped_bytes < wanted_bytes) {
        uint64_t size_bytes = drop_segment(cap, priority);
        if (!size_bytes)
            break;
        dropped_bytes += size_bytes;
    }
    lanes_free_space(cap->lanes);
    return lanes_size_bytes(cap->lanes) < before_bytes;
}

static uint64_t excess_bytes(const struct cap *cap, uint64_t other_bytes, uint64_t limit_bytes)
{
    uint64_t total_bytes = other_bytes + lanes_size_bytes(cap->lanes);
    return total_bytes > limit_bytes ? total_bytes - limit_bytes : 0;
}

static uint64_t shrink_step_bytes(const struct cap *cap)
{
    return (uint64_t)SHRINK_SEGMENTS * cap->lanes->segment_bytes;
}

/* Returns whether there is anything that a message of this priority may drop. */
static bool start_shrinking(struct cap *cap, enum priority priority)
{
    bool is_on_its_way = cap->is_shrinking && cap->shrink_priority == priority;
    if (!is_on_its_way && !find_lane_to_drop_from(cap, priority))
        return false;
    cap->is_shrinking = true;
    cap->shrink_priority = priority;
    return true;
}

void cap_step(struct cap *cap)
{
    if (!cap->is_shrinking)
        return;
    uint64_t size_bytes = excess_bytes(cap, 0, spool_intake_limit(cap->max_size_bytes));
    if (size_bytes > shrink_step_bytes(cap))
        size_bytes = shrink_step_bytes(cap);
    cap->is_shrinking = size_bytes && drop_oldest(cap, cap->shrink_priority, size_bytes);
}

static bool make_room(struct cap *cap, uint64_t size_bytes, enum priority priority,
                      struct allowance allowance)
{
    uint64_t other_bytes = size_bytes + (allowance.counts_drop_folder ? cap->drop_folder_bytes : 0);
    if (!excess_bytes(cap, other_bytes, allowance.limit_bytes))
        return true;
    bool may_drop = allowance.may_drop && cap->drops_oldest && other_bytes <= allowance.limit_bytes;
    if (!cap->is_shrinking)
        lanes_free_space(cap->lanes);
    /* max_size has been lowered, and getting down to it is too much for one turn. */
    if (may_drop && excess_bytes(cap, 0, cap->max_size_bytes) > shrink_step_bytes(cap))
        return start_shrinking(cap, priority);

    /* One segment goes first. On a disk that frees nothing, dropping more would only lose more. */
    for (bool is_first = true;; is_first = false) {
        uint64_t missing_bytes = excess_bytes(cap, other_bytes, allowance.limit_bytes);
        if (!missing_bytes)
            return true;
        if (!may_drop || !drop_oldest(cap, priority, is_first ? 1 : missing_bytes))
            return false;
    }
}

/* It leaves the encoding of all but the body in `cap->head`. */
uint64_t cap_record_bytes(struct cap *cap, const struct message *message)
{
    buffer_clear(&cap->head);
    record_add_head(&cap->head, message);
    return SEGMENT_RECORD_HEAD_BYTES + cap->head.size + message->body.size;
}

/* Readings in the batch logs cannot drain until they are copied, so they never take this room. */
static uint64_t closing_room_bytes(const struct cap *cap)
{
    return spool_reserve_bytes(cap->max_size_bytes) / 2;
}

/* Returns the size of all that cannot drain from where it is. */
static uint64_t waiting_bytes(const struct cap *cap)
{
    return lanes_batch_log_bytes(cap->lanes) + cap->drop_folder_bytes;
}

/* After max_size has been lowered, the only way down to it can be to close batches beyond it. */
static uint64_t closing_limit_bytes(const struct cap *cap)
{
    uint64_t limit_bytes = spool_hard_limit(cap->max_size_bytes);
    if (waiting_bytes(cap) + closing_room_bytes(cap) <= limit_bytes)
        return limit_bytes;
    return waiting_bytes(cap) + CAP_CLOSING_BYTES;
}

uint64_t cap_room_for_batches(const struct cap *cap)
{
    uint64_t limit_bytes = closing_limit_bytes(cap);
    return limit_bytes > cap_used_bytes(cap) ? limit_bytes - cap_used_bytes(cap) : 0;
}

bool cap_can_batch(struct cap *cap, const struct message *message)
{
    return cap_record_bytes(cap, message) + message->id.size + CAP_BATCH_GROWTH_BYTES <=
           closing_room_bytes(cap);
}

/* Adds the message that cap_record_bytes() has just measured. */
static bool add(struct cap *cap, struct message *message, uint64_t size_bytes, unsigned number,
                struct allowance allowance, struct error *error)
{
    if (!make_room(cap, size_bytes, message->priority, allowance))
        return spool_refuse_as_full(cap->max_size_bytes, error);
    if (cap->head.failed)
        return FAIL_MEMORY(error);
    return lanes_append(cap->lanes, message, buffer_span(&cap->head), number, error);
}

bool cap_add_new(struct cap *cap, struct message *message, unsigned number, struct error *error)
{
    const struct allowance allowance = {
        .limit_bytes = spool_intake_limit(cap->max_size_bytes),
        .counts_drop_folder = true,
        .may_drop = true,
    };
    uint64_t size_bytes = cap_record_bytes(cap, message);
    if (size_bytes > allowance.limit_bytes)
        return FAIL(error, ERROR_BAD_DATA, "the message can never fit max_size, which is %s",
                    units_format_size((int64_t)cap->max_size_bytes).text);
    message->seq = 0;
    return add(cap, message, size_bytes, number, allowance, error);
}

bool cap_add_result(struct cap *cap, struct message *message, struct error *error)
{
    const struct allowance allowance = {
        .limit_bytes = spool_intake_limit(cap->max_size_bytes) + cap->max_size_bytes / 32,
        .counts_drop_folder = true,
        .may_drop = true,
    };
    message->seq = 0;
    return add(cap, message, cap_record_bytes(cap, message),
               lane_log_number(message, lane_class_for(message)), allowance, error);
}

bool cap_add_imported(struct cap *cap, struct message *message, unsigned number,
                      struct error *error)
{
    struct allowance allowance = {
        .limit_bytes = spool_hard_limit(cap->max_size_bytes),
        .counts_drop_folder = true,
        .may_drop = true,
    };
    if (number >= FIRST_BATCH_LOG)
        allowance.limit_bytes -= closing_room_bytes(cap);
    uint64_t size_bytes = cap_record_bytes(cap, message);
    message->seq = 0;
    if (add(cap, message, size_bytes, number, allowance, error))
        return true;
    if (error->kind != ERROR_SPOOL_FULL || lanes_size_bytes(cap->lanes) > 0)
        return false;

    /* Nothing is left to drain, so waiting would not help: max_size has been lowered. */
    if (size_bytes > allowance.limit_bytes)
        return FAIL(error, ERROR_BAD_DATA, "message %.*s is larger than max_size",
                    SPAN_ARGS(message->id));
    allowance.counts_drop_folder = false;
    return add(cap, message, size_bytes, lane_log_number(message, lane_class_for(message)),
               allowance, error);
}

bool cap_add_copy(struct cap *cap, struct message *message, enum lane_class kind,
                  struct error *error)
{
    const struct allowance allowance = {
        .limit_bytes = spool_hard_limit(cap->max_size_bytes),
        .counts_drop_folder = true,
    };
    return add(cap, message, cap_record_bytes(cap, message), lane_log_number(message, kind),
               allowance, error);
}

bool cap_add_batch(struct cap *cap, struct message *batch, enum lane_class kind,
                   struct error *error)
{
    struct allowance allowance = {
        .limit_bytes = closing_limit_bytes(cap),
        .counts_drop_folder = true,
    };
    uint64_t size_bytes = cap_record_bytes(cap, batch);
    /* One reading that would not fit empty lanes was accepted under a larger max_size. */
    if (batch->reading_count == 1 && waiting_bytes(cap) + size_bytes > allowance.limit_bytes)
        allowance.limit_bytes = waiting_bytes(cap) + size_bytes;
    return add(cap, batch, size_bytes, lane_log_number(batch, kind), allowance, error);
}
