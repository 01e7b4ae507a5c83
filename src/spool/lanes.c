#include "spool/lanes.h"

#include "base/units.h"
#include "delay/timing.h"
#include "runtime/report.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>

enum {
    /* A crash sends again what was confirmed within this time. Less would wear the flash. */
    SAVE_INTERVAL_MS = 1000,
    SAVE_RETRY_MS = 10000,
};

static const enum priority priorities_by_rank[PRIORITY_COUNT] = {PRIORITY_HIGH, PRIORITY_NORMAL,
                                                                 PRIORITY_LOW};

unsigned lane_rank_of(enum priority priority)
{
    unsigned rank = 0;
    while (rank + 1 < PRIORITY_COUNT && priorities_by_rank[rank] != priority)
        rank++;
    return rank;
}

unsigned lane_number(unsigned rank, enum lane_class kind)
{
    return rank * LANE_CLASS_COUNT + kind;
}

enum lane_class lane_class_for(const struct message *message)
{
    bool is_wait_known = !message->at_ms || message->accepted.wall_ms;
    int64_t wait_ms = is_wait_known ? timing_broker_wait_ms(message, message->accepted) : 0;
    if (timing_needs_clock(message))
        return wait_ms < HOUR_MS ? LANE_CLOCK : LANE_CLOCK_LATER;
    if (wait_ms == 0)
        return LANE_NOW;
    if (wait_ms < MINUTE_MS)
        return LANE_SECONDS;
    if (wait_ms < HOUR_MS)
        return LANE_MINUTES;
    return wait_ms < DAY_MS ? LANE_HOURS : LANE_DAYS;
}

unsigned lane_log_number(const struct message *message, enum lane_class kind)
{
    return message->target * LANE_COUNT + lane_number(lane_rank_of(message->priority), kind);
}

unsigned lane_rank(unsigned lane)
{
    return lane / LANE_CLASS_COUNT;
}

static enum lane_class class_of(unsigned lane)
{
    return (enum lane_class)(lane % LANE_CLASS_COUNT);
}

bool lane_is_high(unsigned lane)
{
    return priorities_by_rank[lane_rank(lane)] == PRIORITY_HIGH;
}

bool lane_is_retry(unsigned lane)
{
    return class_of(lane) == LANE_RETRY;
}

bool lane_needs_clock(unsigned lane)
{
    return class_of(lane) == LANE_CLOCK || class_of(lane) == LANE_CLOCK_LATER;
}

struct log *lanes_log(struct lanes *lanes, enum target target, unsigned lane)
{
    return &lanes->logs[target * LANE_COUNT + lane];
}

struct log *lanes_log_at(struct lanes *lanes, unsigned number)
{
    return &lanes->logs[number];
}

static enum target target_of(unsigned number)
{
    return number < FIRST_BATCH_LOG ? (enum target)(number / LANE_COUNT) : TARGET_TELEMETRY;
}

void lanes_add_trouble(struct lanes *lanes, const struct error *error)
{
    trouble_log_add(&lanes->troubles, error);
}

static void note_failure(struct lanes *lanes, struct error *error)
{
    error_prefix(error, "spool");
    lanes_add_trouble(lanes, error);
}

static bool open_log(struct lanes *lanes, int folder, unsigned number, struct error *error)
{
    static const char *const class_names[LANE_CLASS_COUNT] = {
        [LANE_RETRY] = "retry",       [LANE_NOW] = "now",         [LANE_SECONDS] = "seconds",
        [LANE_CLOCK] = "clock",       [LANE_MINUTES] = "minutes", [LANE_HOURS] = "hours",
        [LANE_CLOCK_LATER] = "later", [LANE_DAYS] = "days",
    };
    struct log *log = &lanes->logs[number];
    unsigned lane = number % LANE_COUNT;
    char name[sizeof log->name];
    if (number >= FIRST_BATCH_LOG)
        snprintf(name, sizeof name, "batch-%u", number - FIRST_BATCH_LOG);
    else
        snprintf(name, sizeof name, "%s-%s-%s",
                 target_of(number) == TARGET_TELEMETRY ? "telemetry" : "commands",
                 message_priority_name(priorities_by_rank[lane_rank(lane)]),
                 class_names[class_of(lane)]);
    if (!log_open(log, folder, name, error))
        return FAIL_WITHIN(error, "spool");
    if (log->open_errno)
        note_failure(lanes, error);
    if (log->torn_bytes)
        report("spool: %s ends in %" PRIu64 " bytes that are unfinished or damaged", name,
               log->torn_bytes);
    return true;
}

bool lanes_open(struct lanes *lanes, int folder, struct counters *counters, struct error *error)
{
    *lanes = (struct lanes){.counters = counters, .save_pause_ms = SAVE_INTERVAL_MS};
    for (unsigned number = 0; number < LOG_COUNT; number++)
        lanes->logs[number] = log_empty();
    if (folder < 0)
        return true;
    for (unsigned number = 0; number < LOG_COUNT; number++)
        if (!open_log(lanes, folder, number, error))
            return false;
    return true;
}

void lanes_close(struct lanes *lanes)
{
    for (unsigned number = 0; number < LOG_COUNT; number++)
        log_close(&lanes->logs[number]);
}

void lanes_set_max_size(struct lanes *lanes, uint64_t max_size_bytes)
{
    /* Segments are small, so that freeing one at a time follows the drain closely. */
    uint64_t size_bytes = max_size_bytes / 128;
    if (size_bytes < KIB)
        size_bytes = KIB;
    if (size_bytes > LOG_MAX_SEGMENT_BYTES)
        size_bytes = LOG_MAX_SEGMENT_BYTES;
    lanes->max_size_bytes = max_size_bytes;
    lanes->segment_bytes = (uint32_t)size_bytes;
}

static uint64_t size_from(const struct lanes *lanes, unsigned first)
{
    uint64_t size_bytes = 0;
    for (unsigned number = first; number < LOG_COUNT; number++)
        size_bytes += lanes->logs[number].size_bytes;
    return size_bytes;
}

uint64_t lanes_size_bytes(const struct lanes *lanes)
{
    return size_from(lanes, 0);
}

uint64_t lanes_batch_log_bytes(const struct lanes *lanes)
{
    return size_from(lanes, FIRST_BATCH_LOG);
}

uint64_t lanes_count_class(const struct lanes *lanes, enum target target, enum lane_class kind)
{
    uint64_t count = 0;
    for (unsigned rank = 0; rank < PRIORITY_COUNT; rank++)
        count += log_count(&lanes->logs[target * LANE_COUNT + lane_number(rank, kind)]);
    return count;
}

uint64_t lanes_count(const struct lanes *lanes, enum target target, unsigned lane)
{
    return log_count(&lanes->logs[target * LANE_COUNT + lane]);
}

uint64_t lanes_end_index(const struct lanes *lanes, enum target target, unsigned lane)
{
    return log_end(&lanes->logs[target * LANE_COUNT + lane]).index;
}

const struct error *lanes_trouble(const struct lanes *lanes)
{
    return trouble_log_current(&lanes->troubles);
}

int64_t lanes_save_due_ms(const struct lanes *lanes)
{
    return lanes->save_due_ms ? lanes->save_due_ms : INT64_MAX;
}

static void save(struct lanes *lanes, uint32_t spent_bytes)
{
    struct error error;
    lanes->newest_log = NULL;
    /* The counters go first, so that no drop is released on flash before it is counted there. */
    bool is_saved = counters_save(lanes->counters, &error);
    for (unsigned number = 0; number < LOG_COUNT; number++) {
        struct log *log = &lanes->logs[number];
        if (!log_reopen(log, &error) || !log_save(log, spent_bytes, &error))
            is_saved = false;
    }
    /* A disk that fails does so in many ways, and the first says the most. */
    if (!is_saved && !trouble_log_current(&lanes->troubles))
        note_failure(lanes, &error);
    lanes->save_pause_ms = is_saved ? SAVE_INTERVAL_MS : SAVE_RETRY_MS;
    lanes->save_due_ms = 0;
}

void lanes_save(struct lanes *lanes)
{
    save(lanes, lanes->segment_bytes / 16);
}

void lanes_free_space(struct lanes *lanes)
{
    for (unsigned number = 0; TARRY_WITH_PREALLOCATION && number < LOG_COUNT; number++)
        log_trim(&lanes->logs[number]);
    save(lanes, 0);
}

static bool needs_saving(const struct lanes *lanes)
{
    bool has_failed = lanes->save_pause_ms == SAVE_RETRY_MS;
    for (unsigned number = 0; number < LOG_COUNT; number++) {
        /* A new reading is not worth a cursor, which would double its wear. Whatever else changes
         * a batch log saves it. */
        bool is_urgent = number < FIRST_BATCH_LOG || has_failed;
        if ((is_urgent && lanes->logs[number].unsaved) || lanes->logs[number].open_errno)
            return true;
    }
    return counters_need_saving(lanes->counters);
}

void lanes_save_if_due(struct lanes *lanes, int64_t now_ms)
{
    if (lanes->save_due_ms && now_ms >= lanes->save_due_ms)
        lanes_save(lanes);
    if (!lanes->save_due_ms && needs_saving(lanes))
        lanes->save_due_ms = now_ms + lanes->save_pause_ms;
}

void lanes_begin(struct lanes *lanes)
{
    assert(!lanes->is_in_transaction);
    lanes->is_in_transaction = true;
    lanes->newest_log = NULL;
}

static uint64_t find_last_seq(const struct lanes *lanes, enum target target)
{
    uint64_t last_seq = 0;
    for (unsigned number = 0; number < LOG_COUNT; number++)
        if (target_of(number) == target && log_last_serial(&lanes->logs[number]) > last_seq)
            last_seq = log_last_serial(&lanes->logs[number]);
    return last_seq;
}

bool lanes_append(struct lanes *lanes, struct message *message, struct span head, unsigned number,
                  struct error *error)
{
    assert(lanes->is_in_transaction);
    struct log *log = &lanes->logs[number];
    if (!message->seq) {
        uint64_t last_seq =
            log == lanes->newest_log ? log_last_serial(log) : find_last_seq(lanes, message->target);
        message->seq = last_seq + 1;
        lanes->newest_log = log;
    } else {
        lanes->newest_log = NULL;
    }
    for (;;) {
        lanes->has_appended =
            log_append(log, message->seq, head, message->body, lanes->segment_bytes, error);
        if (lanes->has_appended)
            return true;
        note_failure(lanes, error);
        /* If the disk is full, what is already confirmed may be what fills it. */
        uint64_t before_bytes = lanes_size_bytes(lanes);
        lanes_free_space(lanes);
        if (lanes_size_bytes(lanes) >= before_bytes)
            return false;
    }
}

bool lanes_commit(struct lanes *lanes, struct error *error)
{
    assert(lanes->is_in_transaction);
    bool is_durable = true;
    for (unsigned number = 0; number < LOG_COUNT; number++) {
        if (!log_commit(&lanes->logs[number], error)) {
            note_failure(lanes, error);
            is_durable = false;
        }
    }
    if (is_durable && lanes->has_appended) {
        if (trouble_log_end(&lanes->troubles))
            report("spool: the disk takes messages again");
    }
    lanes->has_appended = false;
    lanes->is_in_transaction = false;
    return is_durable;
}
