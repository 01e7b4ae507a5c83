#include "spool/spool.h"

#include "platform/clock.h"
#include "spool/browse.h"
#include "spool/cap.h"
#include "spool/expiry.h"
#include "spool/lanes.h"
#include "spool/outbox.h"
#include "spool/size_limits.h"

#include <stdlib.h>

enum {
    CANCELS_IN_A_BATCH = 256,
};

struct spool {
    struct counters *counters;
    const struct timekeeper *timekeeper;
    struct lanes lanes;
    struct cap cap;
    struct outbox *outboxes[TARGET_COUNT];
    struct expiry expiries[TARGET_COUNT];
};

static bool open_parts(struct spool *spool, int folder, struct error *error)
{
    cap_open(&spool->cap, &spool->lanes, spool->counters);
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
    cap_close(&spool->cap);
    lanes_close(&spool->lanes);
    free(spool);
}

void spool_configure(struct spool *spool, const struct spool_settings *settings)
{
    lanes_set_max_size(&spool->lanes, (uint64_t)settings->max_size_bytes);
    cap_configure(&spool->cap, settings);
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
}

bool spool_accept(struct spool *spool, struct message *message, struct error *error)
{
    return cap_add_new(&spool->cap, message, error);
}

bool spool_add_result(struct spool *spool, struct message *message, struct error *error)
{
    return cap_add_result(&spool->cap, message, error);
}

bool spool_import(struct spool *spool, struct message *message, struct error *error)
{
    return cap_add_imported(&spool->cap, message, error);
}

bool spool_commit(struct spool *spool, struct error *error)
{
    return lanes_commit(&spool->lanes, error);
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
    lanes_save_if_due(&spool->lanes, clock_uptime_ms());
}

int64_t spool_due_ms(const struct spool *spool)
{
    int64_t due_ms = spool->cap.is_shrinking ? 0 : lanes_save_due_ms(&spool->lanes);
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

bool spool_list(struct spool *spool, struct spool_bookmark *bookmark, spool_list_visitor *visit,
                void *context, struct error *error)
{
    struct browser browser = browse_start(&spool->lanes, bookmark, BROWSE_FORWARDS);
    enum browse_result result;
    struct message message;
    do {
        result = browse_next(&browser, &message, error);
    } while (result == BROWSE_FOUND && visit(context, &message, lane_is_retry(browser.lane)));
    *bookmark = browse_end(&browser);
    return result != BROWSE_FAILED;
}

/* Messages in one segment, which are cancelled with one set of syncs. */
struct cancel_batch {
    enum target target;
    unsigned lane;
    size_t count;
    struct log_position places[CANCELS_IN_A_BATCH];
};

static bool belongs_in(const struct cancel_batch *batch, const struct browser *found)
{
    return !batch->count || (batch->target == found->target && batch->lane == found->lane &&
                             batch->places[0].segment == found->place.segment);
}

/* Gathers the next batch. It stops before a message that belongs in another. */
static bool find_batch(struct spool *spool, struct span id, struct spool_bookmark *bookmark,
                       struct cancel_batch *batch, size_t *taken_count, struct error *error)
{
    /* Going backwards, it cannot miss a message that moves to a retry lane between two turns. */
    struct browser browser = browse_start(&spool->lanes, bookmark, BROWSE_BACKWARDS);
    enum browse_result result = BROWSE_STOPPED;
    struct message message;
    while (batch->count < CANCELS_IN_A_BATCH &&
           (result = browse_next(&browser, &message, error)) == BROWSE_FOUND) {
        if (!span_equals(message.id, id))
            continue;
        if (outbox_has_taken(spool->outboxes[browser.target], browser.lane, browser.place.index)) {
            ++*taken_count;
        } else if (belongs_in(batch, &browser)) {
            batch->target = browser.target;
            batch->lane = browser.lane;
            batch->places[batch->count++] = browser.place;
        } else {
            browse_step_back(&browser);
            break;
        }
    }
    *bookmark = browse_end(&browser);
    return result != BROWSE_FAILED;
}

static bool cancel_batch(struct spool *spool, const struct cancel_batch *batch, struct error *error)
{
    struct log *log = lanes_log(&spool->lanes, batch->target, batch->lane);
    if (!log_tombstone_all(log, batch->places, batch->count, error))
        return false;
    counters_add(spool->counters, COUNT_CANCELLED, batch->count);
    expiry_look_again(&spool->expiries[batch->target]);
    spool_save(spool);
    return true;
}

bool spool_cancel(struct spool *spool, struct span id, struct spool_bookmark *bookmark,
                  spool_cancel_visitor *visit, void *context, struct error *error)
{
    struct cancel_batch batch = {.count = 0};
    size_t taken_count = 0;
    if (!find_batch(spool, id, bookmark, &batch, &taken_count, error))
        return false;
    if (batch.count && !cancel_batch(spool, &batch, error))
        return false;
    for (size_t i = 0; i < batch.count + taken_count; i++)
        visit(context, i < batch.count);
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
