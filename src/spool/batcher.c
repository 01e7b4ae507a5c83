#include "spool/batcher.h"

#include "base/units.h"
#include "delay/timing.h"
#include "platform/clock.h"
#include "platform/disk.h"
#include "runtime/report.h"

enum {
    /* Either takes about 8 s on a link of 2 KB/s, if gzip halves it. */
    BATCH_MOST_BYTES = 16 * 1024,
    COMPRESSED_BATCH_MOST_BYTES = 32 * 1024,
    /* A log is closed early once it takes this share of the spool. */
    LOG_SHARE = 8,
    /* If there are more durations than logs, the last log takes all the rest. */
    SHARED_LOG = BATCH_LOG_COUNT - 1,
    READINGS_IN_A_STEP = 512,
    /* Closing reads each reading twice, and has to keep up with the fastest sender. */
    EFFORT_FOR_A_NEW_READING = 3,
};

static struct log *log_at(const struct batcher *batcher, unsigned place)
{
    return lanes_log_at(batcher->lanes, FIRST_BATCH_LOG + place);
}

static bool is_empty(const struct batcher *batcher, unsigned place)
{
    const struct log *log = log_at(batcher, place);
    return log_start(log).index >= log_written_end(log).index;
}

void batcher_open(struct batcher *batcher, struct lanes *lanes, struct cap *cap,
                  struct counters *counters, const struct timekeeper *timekeeper)
{
    *batcher = (struct batcher){.lanes = lanes, .cap = cap, .timekeeper = timekeeper};
    batch_closer_open(&batcher->closer, lanes, cap, counters);
}

void batcher_close(struct batcher *batcher)
{
    batch_closer_close(&batcher->closer);
}

void batcher_configure(struct batcher *batcher, const struct spool_settings *settings)
{
    batcher->most_bytes =
        settings->compression == COMPRESSION_NONE ? BATCH_MOST_BYTES : COMPRESSED_BATCH_MOST_BYTES;
    if ((int64_t)batcher->most_bytes > settings->max_message_bytes)
        batcher->most_bytes = (size_t)settings->max_message_bytes;
}

/* Readings with one duration are never in two logs at once, or their order could change. */
static unsigned choose_place(struct batcher *batcher, int64_t batch_ms)
{
    for (unsigned place = 0; place < SHARED_LOG; place++)
        if (batcher->open[place].batch_ms == batch_ms)
            return place;
    for (unsigned place = 0; place < SHARED_LOG && is_empty(batcher, SHARED_LOG); place++) {
        if (is_empty(batcher, place)) {
            batcher->open[place].batch_ms = batch_ms;
            return place;
        }
    }
    return SHARED_LOG;
}

static void make_due_by(struct open_batches *open, int64_t due_ms)
{
    if (due_ms < open->due_ms)
        open->due_ms = due_ms;
}

static void close_all_by(struct batcher *batcher, int64_t due_ms)
{
    for (unsigned place = 0; place < BATCH_LOG_COUNT; place++)
        make_due_by(&batcher->open[place], due_ms);
}

/* Closing needs room on the disk, and only a closed batch can drain and give room back. */
static bool keeps_closing_room(struct batcher *batcher)
{
    bool was_short = batcher->is_short_of_disk;
    uint64_t free_bytes = disk_free_bytes(log_at(batcher, 0)->parent);
    /* The gap between the two keeps the log quiet on a disk that stays nearly full. */
    batcher->is_short_of_disk = free_bytes < (was_short ? 2 : 1) * (uint64_t)CAP_CLOSING_BYTES;
    if (batcher->is_short_of_disk && !was_short) {
        report("spool: the disk is nearly full, so readings are not batched");
        /* A burst that is under way gets the last room first, since its readings can drain too. */
        close_all_by(batcher, clock_uptime_ms() + SECOND_MS);
    }
    return !batcher->is_short_of_disk;
}

unsigned batcher_choose_log(struct batcher *batcher, const struct message *message)
{
    if (!TARRY_WITH_BATCHES || !message->batch_ms || message->target != TARGET_TELEMETRY ||
        !cap_can_batch(batcher->cap, message) || !keeps_closing_room(batcher))
        return lane_log_number(message, lane_class_for(message));
    return FIRST_BATCH_LOG + choose_place(batcher, message->batch_ms);
}

void batcher_note_added(struct batcher *batcher, const struct message *message, unsigned number)
{
    if (!TARRY_WITH_BATCHES || number < FIRST_BATCH_LOG)
        return;
    struct open_batches *open = &batcher->open[number - FIRST_BATCH_LOG];
    const struct log *log = lanes_log_at(batcher->lanes, number);
    struct instant now = timekeeper_now(batcher->timekeeper);
    if (log_written_end(log).index == log_start(log).index + 1)
        *open = (struct open_batches){.batch_ms = open->batch_ms, .due_ms = INT64_MAX};
    open->size_bytes += cap_record_bytes(batcher->cap, message);
    open->count++;
    batcher->added_count++;

    make_due_by(open,
                now.uptime_ms + message->batch_ms - timing_elapsed_ms(message->accepted, now));
    if (open->count >= BATCH_CLOSER_MOST_READINGS ||
        open->size_bytes >= batcher->cap->max_size_bytes / LOG_SHARE)
        make_due_by(open, now.uptime_ms);
}

void batcher_close_all(struct batcher *batcher)
{
    close_all_by(batcher, clock_uptime_ms());
}

/* Returns the place of the log that is due first, or BATCH_LOG_COUNT if all are empty. */
static unsigned next_place(const struct batcher *batcher)
{
    unsigned next = BATCH_LOG_COUNT;
    for (unsigned place = 0; place < BATCH_LOG_COUNT; place++)
        if (!is_empty(batcher, place) &&
            (next == BATCH_LOG_COUNT || batcher->open[place].due_ms < batcher->open[next].due_ms))
            next = place;
    return next;
}

static bool is_closing(const struct batcher *batcher)
{
    return log_start(log_at(batcher, batcher->closing)).index < batcher->closes_up_to;
}

int64_t batcher_due_ms(const struct batcher *batcher)
{
    if (!TARRY_WITH_BATCHES)
        return INT64_MAX;
    int64_t due_ms = 0;
    if (!is_closing(batcher)) {
        unsigned place = next_place(batcher);
        due_ms = place < BATCH_LOG_COUNT ? batcher->open[place].due_ms : INT64_MAX;
    }
    return due_ms > batcher->stall.due_ms ? due_ms : batcher->stall.due_ms;
}

static void begin_closing(struct batcher *batcher)
{
    batcher->closing = next_place(batcher);
    batcher->closes_up_to = log_end(log_at(batcher, batcher->closing)).index;
    struct open_batches *open = &batcher->open[batcher->closing];
    *open = (struct open_batches){.batch_ms = open->batch_ms, .due_ms = INT64_MAX};
}

void batcher_step(struct batcher *batcher)
{
    size_t effort = READINGS_IN_A_STEP + EFFORT_FOR_A_NEW_READING * batcher->added_count;
    batcher->added_count = 0;
    if (!TARRY_WITH_BATCHES || clock_uptime_ms() < batcher_due_ms(batcher))
        return;
    if (!is_closing(batcher))
        begin_closing(batcher);
    if (!batcher->closer.log)
        batch_closer_start(&batcher->closer, log_at(batcher, batcher->closing));
    if (batch_closer_step(&batcher->closer, effort, batcher->most_bytes) == CLOSER_STALLED)
        backoff_pause(&batcher->stall, clock_uptime_ms(), 16 * SECOND_MS);
    else
        backoff_reset(&batcher->stall);
}

uint64_t batcher_waiting_count(const struct batcher *batcher)
{
    uint64_t count = 0;
    for (unsigned place = 0; place < BATCH_LOG_COUNT; place++)
        count += log_count(log_at(batcher, place));
    return count > batcher->closer.packed_count ? count - batcher->closer.packed_count : 0;
}
