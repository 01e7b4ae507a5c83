#include "spool/spool.h"

#include "base/units.h"
#include "delay/timing.h"
#include "message/record.h"
#include "runtime/report.h"
#include "store/log_reader.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    /* A crash sends again what was confirmed within this time. Less would wear the flash. */
    SAVE_INTERVAL_MS = 1000,
    /* The checkpoints of all lanes, and the ledger. */
    BOOKKEEPING_BYTES = 9 * 1024,
};

static const enum priority serving_order[PRIORITY_COUNT] = {PRIORITY_HIGH, PRIORITY_NORMAL,
                                                            PRIORITY_LOW};

struct log *spool_lane(struct spool *spool, unsigned number)
{
    return &spool->lanes[number / LANE_COUNT][number % LANE_COUNT];
}

static bool note_trouble(struct spool *spool, struct error *error)
{
    error_prefix(error, "spool");
    report_change(&spool->trouble, error);
    return false;
}

bool spool_open(struct spool *spool, int folder, const struct config *config, struct error *error)
{
    static const char *const classes[] = {"retry",   "now",   "seconds", "clock",
                                          "minutes", "hours", "later",   "days"};
    *spool = (struct spool){.folder = folder, .save_pause_ms = SAVE_INTERVAL_MS};
    spool_configure(spool, config);
    for (unsigned i = 0; i < SPOOL_LANES; i++)
        *spool_lane(spool, i) = log_empty();
    if (folder < 0)
        return true;

    counters_load(&spool->counters, folder);
    for (unsigned i = 0; i < SPOOL_LANES; i++) {
        struct log *lane = spool_lane(spool, i);
        char name[sizeof lane->name];
        snprintf(name, sizeof name, "%s-%s-%s", i < LANE_COUNT ? "telemetry" : "commands",
                 message_priority_name(serving_order[i % LANE_COUNT / LANE_CLASS_COUNT]),
                 classes[i % LANE_CLASS_COUNT]);
        if (!log_open(lane, folder, name, error))
            return FAIL_WITHIN(error, "spool");
        if (lane->open_errno)
            note_trouble(spool, error);
        if (lane->torn_bytes)
            report("spool: %s ends in %" PRIu64 " bytes that are unfinished or damaged", name,
                   lane->torn_bytes);
    }
    return true;
}

void spool_configure(struct spool *spool, const struct config *config)
{
    spool->max_size_bytes = (uint64_t)config->spool.max_size_bytes;
    spool->drops_oldest = config->spool.when_full == WHEN_FULL_DROP_OLDEST;
    /* The new configuration may be the cure. */
    spool_retry_at_once(spool);
}

void spool_retry_at_once(struct spool *spool)
{
    for (unsigned target = 0; target < TARGET_COUNT; target++)
        spool->setbacks[target].retry = (struct backoff){0};
}

void spool_close(struct spool *spool)
{
    for (unsigned i = 0; i < SPOOL_LANES; i++)
        log_close(spool_lane(spool, i));
    buffer_free(&spool->head);
}

uint64_t spool_size_bytes(const struct spool *spool)
{
    uint64_t size_bytes = spool->drop_folder_bytes;
    for (unsigned i = 0; i < SPOOL_LANES; i++)
        size_bytes += spool->lanes[i / LANE_COUNT][i % LANE_COUNT].size_bytes;
    return size_bytes;
}

uint64_t spool_count_class(const struct spool *spool, enum target target, enum lane_class kind)
{
    uint64_t count = 0;
    for (unsigned lane = kind; lane < LANE_COUNT; lane += LANE_CLASS_COUNT)
        count += log_count(&spool->lanes[target][lane]);
    return count;
}

uint64_t spool_count(const struct spool *spool, enum target target)
{
    uint64_t count = 0;
    for (unsigned lane = 0; lane < LANE_COUNT; lane++)
        count += log_count(&spool->lanes[target][lane]);
    return count;
}

bool spool_lane_needs_clock(unsigned lane)
{
    return lane % LANE_CLASS_COUNT == LANE_CLOCK || lane % LANE_CLASS_COUNT == LANE_CLOCK_LATER;
}

uint64_t spool_count_needing_clock(const struct spool *spool)
{
    uint64_t count = 0;
    for (unsigned i = 0; i < SPOOL_LANES; i++)
        if (spool_lane_needs_clock(i))
            count += log_count(&spool->lanes[i / LANE_COUNT][i % LANE_COUNT]);
    return count;
}

uint64_t spool_high_mark(const struct spool *spool, bool has_clock)
{
    uint64_t mark = 0;
    uint64_t count = 0;
    for (unsigned target = 0; target < TARGET_COUNT; target++) {
        for (unsigned lane = 0; lane < LANE_CLASS_COUNT; lane++) {
            if (spool_lane_needs_clock(lane) && !has_clock)
                continue;
            mark += log_end(&spool->lanes[target][lane]).index;
            count += log_count(&spool->lanes[target][lane]);
        }
    }
    return count ? mark : 0;
}

/* Small enough that freeing one at a time follows the drain closely. */
static uint32_t segment_bytes(const struct spool *spool)
{
    uint64_t share = spool->max_size_bytes / 128;
    return (uint32_t)(share < KIB ? KIB : share > 512 * KIB ? 512 * KIB : share);
}

static void save(struct spool *spool, uint32_t spent_bytes)
{
    struct error error;
    /* First, so that no drop is released on flash before it is counted there. */
    bool saved = counters_save(&spool->counters, spool->folder, &error);
    for (unsigned i = 0; i < SPOOL_LANES; i++)
        saved &= log_reopen(spool_lane(spool, i), &error) &&
                 log_save(spool_lane(spool, i), spent_bytes, &error);
    /* A disk that fails does so in many ways, and the first is enough for the log. */
    if (!saved && !spool->trouble.kind)
        note_trouble(spool, &error);
    spool->save_pause_ms = saved ? SAVE_INTERVAL_MS : 10 * SAVE_INTERVAL_MS;
    spool->save_due_ms = 0;
}

void spool_save(struct spool *spool)
{
    spool->counters.unsaved = true;
    save(spool, segment_bytes(spool) / 16);
}

int64_t spool_tend(struct spool *spool, int64_t now_ms)
{
    if (spool->save_due_ms && now_ms >= spool->save_due_ms)
        save(spool, segment_bytes(spool) / 16);
    bool unsaved = spool->counters.unsaved;
    for (unsigned i = 0; i < SPOOL_LANES; i++)
        unsaved |= spool_lane(spool, i)->unsaved || spool_lane(spool, i)->open_errno;
    if (unsaved && !spool->save_due_ms)
        spool->save_due_ms = now_ms + spool->save_pause_ms;
    return spool->save_due_ms ? spool->save_due_ms : INT64_MAX;
}

static unsigned rank_of(enum priority priority)
{
    unsigned rank = 0;
    while (rank + 1 < PRIORITY_COUNT && serving_order[rank] != priority)
        rank++;
    return rank;
}

/* The `seq` at its head, or UINT64_MAX if it has no message. */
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

/* The lane with the oldest message of the lowest priority, down to `top_rank`. Telemetry goes
 * before commands. */
static struct log *find_victim(struct spool *spool, unsigned top_rank)
{
    for (unsigned rank = PRIORITY_COUNT; rank-- > top_rank;) {
        for (unsigned target = 0; target < TARGET_COUNT; target++) {
            struct log *victim = NULL;
            uint64_t least_seq = UINT64_MAX;
            for (unsigned kind = ERROR_NONE; kind < LANE_CLASS_COUNT; kind++) {
                struct log *lane = &spool->lanes[target][rank * LANE_CLASS_COUNT + kind];
                uint64_t seq = head_seq(lane);
                if (seq < least_seq) {
                    least_seq = seq;
                    victim = lane;
                }
            }
            if (victim)
                return victim;
        }
    }
    return NULL;
}

/* Of the lane's oldest segment. Those have been sent or cancelled, and only reading finds them. */
static uint64_t count_tombstones_to_drop(struct log *lane)
{
    if (!lane->tombstone_count)
        return 0;
    uint32_t oldest = log_oldest_segment(lane);
    struct log_reader reader = log_reader_at(log_start(lane));
    struct buffer record = {0};
    struct error unused;
    uint64_t seq;
    uint64_t count = 0;
    enum log_result result;
    do {
        uint64_t index = reader.position.index;
        result = log_read(&reader, lane, &record, &seq, &unused);
        /* What log_cut() has thrown away is a gap, and counts as struck out. */
        if (result == LOG_GAP || (result == LOG_TOMBSTONE && reader.position.segment == oldest))
            count += reader.position.index - index;
    } while (log_result_has_moved(result) && reader.position.segment == oldest);
    log_reader_rest(&reader);
    buffer_free(&record);
    return result != LOG_FAILED && count < lane->tombstone_count ? count : lane->tombstone_count;
}

/* Returns whether the lane had one. */
static bool drop_oldest_segment(struct spool *spool, struct log *lane)
{
    uint64_t tombstone_count = count_tombstones_to_drop(lane);
    uint64_t count = log_drop_oldest(lane, tombstone_count);
    if (count > tombstone_count)
        counters_add(&spool->counters, COUNT_OVERFLOW, count - tombstone_count);
    return count > 0;
}

uint64_t spool_hard_limit(uint64_t max_size_bytes)
{
    return max_size_bytes - BOOKKEEPING_BYTES;
}

uint64_t spool_intake_limit(uint64_t max_size_bytes)
{
    return spool_hard_limit(max_size_bytes) - max_size_bytes / 16;
}

bool spool_refuse_as_full(uint64_t max_size_bytes, struct error *error)
{
    return FAIL(error, ERROR_TRY_LATER, "the spool is full: max_size is %s",
                units_format_size((int64_t)max_size_bytes).text);
}

/* `top_rank` is the highest priority that may be dropped; PRIORITY_COUNT for none. */
static bool make_room(struct spool *spool, uint64_t size_bytes, uint64_t limit_bytes,
                      unsigned top_rank, struct error *error)
{
    for (bool tidied = false; spool_size_bytes(spool) + size_bytes > limit_bytes; tidied = true) {
        if (tidied) {
            bool may_drop =
                spool->drops_oldest && spool->drop_folder_bytes + size_bytes <= limit_bytes;
            struct log *victim = may_drop ? find_victim(spool, top_rank) : NULL;
            if (!victim || !drop_oldest_segment(spool, victim))
                return spool_refuse_as_full(spool->max_size_bytes, error);
            spool->sweep_due_ms = 0;
            error_set(error, ERROR_TRY_LATER, "the spool is full: dropping the oldest messages");
            report_change(&spool->overflow, error);
        }
        uint64_t before_bytes = spool_size_bytes(spool);
        save(spool, 0);
        /* On a disk that frees nothing, dropping more would only lose more. */
        if (tidied && spool_size_bytes(spool) >= before_bytes)
            return spool_refuse_as_full(spool->max_size_bytes, error);
    }
    return true;
}

static enum lane_class class_of(const struct message *message)
{
    int64_t wait_ms = message->at_ms && !message->accepted.wall_ms
                          ? 0
                          : timing_broker_wait_ms(message, message->accepted);
    if (timing_needs_clock(message))
        return wait_ms < HOUR_MS ? LANE_CLOCK : LANE_CLOCK_LATER;
    if (wait_ms < MINUTE_MS)
        return wait_ms ? LANE_SECONDS : LANE_NOW;
    return wait_ms < HOUR_MS ? LANE_MINUTES : wait_ms < DAY_MS ? LANE_HOURS : LANE_DAYS;
}

/* Encodes all but the body into `spool->head`, and returns the record's size on flash. */
static uint64_t encode(struct spool *spool, const struct message *message)
{
    buffer_clear(&spool->head);
    record_add_head(&spool->head, message);
    return SEGMENT_RECORD_HEAD_BYTES + spool->head.size + message->body.size;
}

static bool append(struct spool *spool, struct message *message, enum lane_class kind,
                   struct error *error)
{
    if (spool->head.failed)
        return FAIL_MEMORY(error);
    struct log *lanes = spool->lanes[message->target];
    if (!message->seq) {
        for (unsigned lane = 0; lane < LANE_COUNT; lane++)
            if (log_last_serial(&lanes[lane]) > message->seq)
                message->seq = log_last_serial(&lanes[lane]);
        message->seq++;
    }
    int64_t sweep_ms = message->accepted.uptime_ms + message->expire_ms + SECOND_MS;
    if (message->expire_ms && sweep_ms < spool->sweep_due_ms)
        spool->sweep_due_ms = sweep_ms;

    struct log *lane = &lanes[rank_of(message->priority) * LANE_CLASS_COUNT + kind];
    for (;;) {
        spool->has_appended = log_append(lane, message->seq, buffer_span(&spool->head),
                                         message->body, segment_bytes(spool), error);
        if (spool->has_appended)
            return true;
        note_trouble(spool, error);
        /* If the disk is full, what is already confirmed may be what fills it. */
        uint64_t before_bytes = spool_size_bytes(spool);
        save(spool, 0);
        if (spool_size_bytes(spool) >= before_bytes)
            return false;
    }
}

bool spool_accept(struct spool *spool, struct message *message, struct error *error)
{
    uint64_t size_bytes = encode(spool, message);
    uint64_t limit_bytes = spool_intake_limit(spool->max_size_bytes);
    if (size_bytes > limit_bytes)
        return FAIL(error, ERROR_BAD_DATA, "the message can never fit max_size, which is %s",
                    units_format_size((int64_t)spool->max_size_bytes).text);
    message->seq = 0;
    return make_room(spool, size_bytes, limit_bytes, rank_of(message->priority), error) &&
           append(spool, message, class_of(message), error);
}

bool spool_add_result(struct spool *spool, struct message *message, struct error *error)
{
    uint64_t limit_bytes = spool_intake_limit(spool->max_size_bytes) + spool->max_size_bytes / 32;
    message->seq = 0;
    return make_room(spool, encode(spool, message), limit_bytes, rank_of(message->priority),
                     error) &&
           append(spool, message, class_of(message), error);
}

bool spool_import(struct spool *spool, struct message *message, struct error *error)
{
    message->seq = 0;
    spool->sweep_due_ms = 0;
    return make_room(spool, encode(spool, message), spool_hard_limit(spool->max_size_bytes),
                     rank_of(message->priority), error) &&
           append(spool, message, class_of(message), error);
}

bool spool_move(struct spool *spool, struct message *message, bool to_retry, struct error *error)
{
    return make_room(spool, encode(spool, message), spool_hard_limit(spool->max_size_bytes),
                     PRIORITY_COUNT, error) &&
           append(spool, message, to_retry ? LANE_RETRY : class_of(message), error);
}

bool spool_commit(struct spool *spool, struct error *error)
{
    bool committed = true;
    for (unsigned i = 0; i < SPOOL_LANES; i++)
        if (!log_commit(spool_lane(spool, i), error))
            committed = note_trouble(spool, error);
    if (committed && spool->has_appended && spool->trouble.kind) {
        report("spool: the disk takes messages again");
        spool->trouble.kind = ERROR_NONE;
    }
    spool->has_appended = false;
    return committed;
}
