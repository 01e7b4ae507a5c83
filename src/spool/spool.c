#include "spool/spool.h"

#include "message/batch.h"
#include "platform/clock.h"
#include "spool/batcher.h"
#include "spool/browse.h"
#include "spool/cancel.h"
#include "spool/cap.h"
#include "spool/expiry.h"
#include "spool/lanes.h"
#include "spool/outbox.h"
#include "spool/preallocation.h"
#include "spool/size_limits.h"

#include <stdlib.h>

struct spool {
    struct counters *counters;
    const struct timekeeper *timekeeper;
    struct lanes lanes;
    struct cap cap;
    struct batcher batcher;
    bool is_in_transaction;
    struct error commit_error; /* of this transaction, or ERROR_NONE */
    struct outbox *outboxes[TARGET_COUNT];
    struct expiry expiries[TARGET_COUNT];
};

static bool open_parts(struct spool *spool, int folder, struct error *error)
{
    cap_open(&spool->cap, &spool->lanes, spool->counters);
    batcher_open(&spool->batcher, &spool->lanes, &spool->cap, spool->counters, spool->timekeeper);
    if (!lanes_open(&spool->lanes, folder, spool->counters, error))
        return false;
    for (enum target target = 0; target < TARGET_COUNT; target++) {
        spool->outboxes[target] =
            outbox_open(&spool->lanes, &spool->cap, target, spool->counters, spool->timekeeper);
        if (!spool->outboxes[target])
            return FAIL_MEMORY(error);
        expiry_open(&spool->expiries[target], &spool->lanes, target, spool->counters,
                    spool->timekeeper);
    }
    return true;
}

bool spool_open(struct spool **spool, int folder, const struct spool_settings *settings,
                struct counters *counters, const struct timekeeper *timekeeper, struct error *error)
{
    *spool = calloc(1, sizeof **spool);
    if (!*spool)
        return FAIL_MEMORY(error);
    (*spool)->counters = counters;
    (*spool)->timekeeper = timekeeper;
    if (!open_parts(*spool, folder, error))
        return false;
    spool_configure(*spool, settings);
    return true;
}

void spool_close(struct spool *spool)
{
    if (!spool)
        return;
    for (enum target target = 0; target < TARGET_COUNT; target++)
        outbox_close(spool->outboxes[target]);
    batcher_close(&spool->batcher);
    cap_close(&spool->cap);
    lanes_close(&spool->lanes);
    free(spool);
}

void spool_configure(struct spool *spool, const struct spool_settings *settings)
{
    lanes_set_max_size(&spool->lanes, (uint64_t)settings->max_size_bytes);
    cap_configure(&spool->cap, settings);
    batcher_configure(&spool->batcher, settings);
    outbox_set_compression(spool->outboxes[TARGET_TELEMETRY], settings->compression);
    /* The new configuration may have fixed what the broker refused. */
    spool_retry_at_once(spool);
}

void spool_set_drop_folder_bytes(struct spool *spool, uint64_t size_bytes)
{
    cap_set_drop_folder_bytes(&spool->cap, size_bytes);
}

void spool_begin(struct spool *spool)
{
    lanes_begin(&spool->lanes);
    spool->is_in_transaction = true;
    spool->commit_error.kind = ERROR_NONE;
}

static bool note_outcome(struct spool *spool, const struct message *message, unsigned number,
                         bool is_added, const struct error *error)
{
    if (is_added)
        batcher_note_added(&spool->batcher, message, number);
    /* Only closed batches can drain, or be dropped. */
    else if (error->kind == ERROR_SPOOL_FULL)
        batcher_close_all(&spool->batcher);
    return is_added;
}

bool spool_accept(struct spool *spool, struct message *message, struct error *error)
{
    unsigned number = batcher_choose_log(&spool->batcher, message);
    bool is_added = cap_add_new(&spool->cap, message, number, error);
    return note_outcome(spool, message, number, is_added, error);
}

bool spool_add_result(struct spool *spool, struct message *message, struct error *error)
{
    return cap_add_result(&spool->cap, message, error);
}

bool spool_import(struct spool *spool, struct message *message, struct error *error)
{
    unsigned number = batcher_choose_log(&spool->batcher, message);
    bool is_added = cap_add_imported(&spool->cap, message, number, error);
    return note_outcome(spool, message, number, is_added, error);
}

static void commit_lanes(struct spool *spool)
{
    struct error error;
    preallocation_extend(&spool->lanes, spool->cap.drop_folder_bytes);
    if (!lanes_commit(&spool->lanes, &error))
        spool->commit_error = error;
}

bool spool_commit(struct spool *spool, struct error *error)
{
    commit_lanes(spool);
    spool->is_in_transaction = false;
    if (spool->commit_error.kind == ERROR_NONE)
        return true;
    *error = spool->commit_error;
    return false;
}

void spool_close_batches(struct spool *spool)
{
    batcher_close_all(&spool->batcher);
}

bool spool_is_closing_batches(const struct spool *spool)
{
    return batcher_due_ms(&spool->batcher) <= clock_uptime_ms();
}

struct outbox *spool_outbox(struct spool *spool, enum target target)
{
    return spool->outboxes[target];
}

void spool_retry_at_once(struct spool *spool)
{
    for (enum target target = 0; target < TARGET_COUNT; target++)
        outbox_retry_at_once(spool->outboxes[target]);
}

void spool_step(struct spool *spool)
{
    for (enum target target = 0; target < TARGET_COUNT; target++)
        expiry_step(&spool->expiries[target], spool->outboxes[target]);
    cap_step(&spool->cap);
    /* Damage or a power cut can leave this count too high. */
    if (!spool_count(spool, TARGET_TELEMETRY))
        counters_subtract(spool->counters, COUNT_FURTHER_READINGS, UINT64_MAX);
    batcher_step(&spool->batcher);
    lanes_save_if_due(&spool->lanes, clock_uptime_ms());
}

int64_t spool_due_ms(const struct spool *spool)
{
    int64_t due_ms = spool->cap.is_shrinking ? 0 : lanes_save_due_ms(&spool->lanes);
    if (batcher_due_ms(&spool->batcher) < due_ms)
        due_ms = batcher_due_ms(&spool->batcher);
    for (enum target target = 0; target < TARGET_COUNT; target++)
        if (spool->expiries[target].due_ms < due_ms)
            due_ms = spool->expiries[target].due_ms;
    return due_ms;
}

void spool_save(struct spool *spool)
{
    counters_request_saving(spool->counters);
    lanes_save(&spool->lanes);
}

bool spool_bookmark_is_at_end(const struct spool_bookmark *bookmark)
{
    return browse_is_at_end(bookmark);
}

static bool visit_readings(const struct message *batch, bool is_retry, spool_list_visitor *visit,
                           void *context)
{
    bool wants_more = true;
    struct message rest = *batch;
    struct message reading;
    while (batch_take_reading(&rest, &reading))
        wants_more = visit(context, &reading, is_retry);
    return wants_more;
}

/* Returns whether to go on. */
static bool visit_found(struct spool *spool, const struct browser *found, struct message *message,
                        spool_list_visitor *visit, void *context)
{
    const struct log *log = lanes_log_at(&spool->lanes, found->log_number);
    bool is_retry =
        found->log_number < FIRST_BATCH_LOG && lane_is_retry(found->log_number % LANE_COUNT);
    if (TARRY_WITH_BATCHES && message->reading_count)
        return visit_readings(message, is_retry, visit, context);
    if (TARRY_WITH_BATCHES &&
        batch_closer_has_packed(&spool->batcher.closer, log, found->place.index))
        return true;
    return visit(context, message, is_retry);
}

bool spool_list(struct spool *spool, struct spool_bookmark *bookmark, spool_list_visitor *visit,
                void *context, struct error *error)
{
    struct browser browser = browse_start(&spool->lanes, bookmark, BROWSE_FORWARDS);
    enum browse_result result;
    struct message message;
    do {
        result = browse_next(&browser, &message, error);
    } while (result == BROWSE_FOUND && visit_found(spool, &browser, &message, visit, context));
    *bookmark = browse_end(&browser);
    return result != BROWSE_FAILED;
}

bool spool_cancel(struct spool *spool, struct span id, struct spool_bookmark *bookmark,
                  spool_cancel_visitor *visit, void *context, struct error *error)
{
    const struct cancel_services services = {
        .lanes = &spool->lanes,
        .cap = &spool->cap,
        .counters = spool->counters,
        .outboxes = spool->outboxes,
        .closer = &spool->batcher.closer,
    };
    /* A cancel may need a transaction of its own, so it ends the caller's for that time. */
    if (spool->is_in_transaction)
        commit_lanes(spool);
    struct cancel_counts counts;
    bool is_done = cancel_step(&services, id, bookmark, &counts, error);
    if (spool->is_in_transaction)
        lanes_begin(&spool->lanes);
    if (!is_done)
        return false;

    if (counts.has_written) {
        for (enum target target = 0; target < TARGET_COUNT; target++)
            expiry_look_again(&spool->expiries[target]);
        spool_save(spool);
    }
    for (size_t i = 0; i < counts.cancelled_count + counts.taken_count; i++)
        visit(context, i < counts.cancelled_count);
    return true;
}

uint64_t spool_count(const struct spool *spool, enum target target)
{
    uint64_t count = 0;
    for (unsigned lane = 0; lane < LANE_COUNT; lane++)
        count += lanes_count(&spool->lanes, target, lane);
    return count;
}

struct spool_stats spool_stats(const struct spool *spool)
{
    struct spool_stats stats = {
        .pending_count = batcher_waiting_count(&spool->batcher),
        .size_bytes = cap_used_bytes(&spool->cap),
        .max_size_bytes = spool->cap.max_size_bytes,
    };
    for (enum target target = 0; target < TARGET_COUNT; target++) {
        for (unsigned lane = 0; lane < LANE_COUNT; lane++) {
            uint64_t count = lanes_count(&spool->lanes, target, lane);
            stats.pending_count += count;
            if (lane_is_retry(lane))
                stats.retry_count += count;
            if (lane_needs_clock(lane) && !spool->timekeeper->trusted)
                stats.awaiting_clock_count += count;
        }
    }
    if (spool_count(spool, TARGET_TELEMETRY))
        stats.pending_count += counters_total(spool->counters, COUNT_FURTHER_READINGS);
    return stats;
}

uint64_t spool_high_mark(const struct spool *spool)
{
    uint64_t mark = 0;
    uint64_t count = 0;
    for (enum target target = 0; target < TARGET_COUNT; target++) {
        for (enum lane_class kind = 0; kind < LANE_CLASS_COUNT; kind++) {
            unsigned lane = lane_number(lane_rank_of(PRIORITY_HIGH), kind);
            if (lane_needs_clock(lane) && !spool->timekeeper->trusted)
                continue;
            mark += lanes_end_index(&spool->lanes, target, lane);
            count += lanes_count(&spool->lanes, target, lane);
        }
    }
    return count ? mark : 0;
}

const struct error *spool_trouble(const struct spool *spool)
{
    return lanes_trouble(&spool->lanes);
}

bool spool_check(const struct spool *spool, struct error *error)
{
    if (spool_trouble(spool)) {
        *error = *spool_trouble(spool);
        return false;
    }
    if (cap_is_reached(&spool->cap))
        return spool_refuse_as_full(spool->cap.max_size_bytes, error);
    return true;
}
