#include "spool/expiry.h"

#include "base/units.h"
#include "delay/timing.h"
#include "message/record.h"
#include "spool/reading_budget.h"
#include "spool/tally.h"
#include "store/log_reader.h"

enum {
    /* While a lane drains, its head changes with each confirm, and is read only this often. */
    NEW_HEAD_PAUSE_MS = 1000,
};

void expiry_open(struct expiry *expiry, struct lanes *lanes, enum target target,
                 struct counters *counters, const struct timekeeper *timekeeper)
{
    *expiry = (struct expiry){
        .lanes = lanes, .target = target, .counters = counters, .timekeeper = timekeeper};
}

void expiry_look_again(struct expiry *expiry)
{
    for (unsigned lane = 0; lane < LANE_COUNT; lane++)
        expiry->heads[lane].due_ms = 0;
}

/* Returns the uptime at which to look at the lane again, or 0 if it has removed the head. */
static int64_t drop_head_if_expired(struct expiry *expiry, struct outbox *outbox, unsigned lane,
                                    struct log_reader *reader, struct buffer *record)
{
    struct instant now = timekeeper_now(expiry->timekeeper);
    struct log *log = lanes_log(expiry->lanes, expiry->target, lane);
    struct error unused;
    uint64_t seq;
    enum log_result result = log_read(reader, log, record, &seq, &unused);
    if (result == LOG_TOMBSTONE) {
        log_release(log, reader->position, true);
        outbox_follow_cursor(outbox, lane);
        return 0;
    }
    if (result == LOG_FAILED)
        return now.uptime_ms + MINUTE_MS;
    if (result == LOG_END)
        return now.uptime_ms;
    /* The outbox counts damage, when it comes to it. */
    struct message message;
    if (result == LOG_GAP || !record_decode(buffer_span(record), &message))
        return INT64_MAX;

    timekeeper_date(expiry->timekeeper, &message.accepted);
    int64_t life_ms = timing_life_left_ms(&message, now);
    if (life_ms == INT64_MAX)
        return INT64_MAX;
    /* With the extra second, a steady stream of messages expires in groups. */
    if (life_ms >= 0)
        return now.uptime_ms + life_ms + SECOND_MS;
    uint32_t count = outbox_expire_head(outbox, lane, reader->position);
    if (count)
        tally_add(expiry->counters, COUNT_EXPIRED, count, tally_further_readings(&message));
    return 0;
}

static struct lane_head drop_expired(struct expiry *expiry, struct outbox *outbox, unsigned lane,
                                     int64_t now_ms)
{
    const struct log *log = lanes_log(expiry->lanes, expiry->target, lane);
    struct log_reader reader = log_reader_at(log_start(log));
    struct buffer record = {0};
    struct reading_budget budget = {0};
    int64_t due_ms;
    do {
        due_ms = drop_head_if_expired(expiry, outbox, lane, &reader, &record);
    } while (!due_ms && reading_budget_spend(&budget, record.size));
    log_reader_rest(&reader);
    buffer_free(&record);
    return (struct lane_head){.index = log_start(log).index, .read_ms = now_ms, .due_ms = due_ms};
}

static bool is_empty(const struct log *log)
{
    return log_start(log).index >= log_end(log).index;
}

void expiry_step(struct expiry *expiry, struct outbox *outbox)
{
    struct instant now = timekeeper_now(expiry->timekeeper);
    /* The date shows when a message with a time of day expires, or one from an earlier boot. */
    if (expiry->timekeeper->trusted && !expiry->had_clock)
        expiry_look_again(expiry);
    expiry->had_clock = expiry->timekeeper->trusted;

    expiry->due_ms = INT64_MAX;
    for (unsigned lane = 0; lane < LANE_COUNT; lane++) {
        struct log *log = lanes_log(expiry->lanes, expiry->target, lane);
        struct lane_head *head = &expiry->heads[lane];
        if (head->index != log_start(log).index) {
            outbox_follow_cursor(outbox, lane);
            head->index = log_start(log).index;
            head->due_ms = head->read_ms + NEW_HEAD_PAUSE_MS;
        }
        if (is_empty(log))
            continue;
        if (now.uptime_ms >= head->due_ms) {
            /* This saves reading a message that is in RAM already, and may be large. */
            if (outbox_head_never_expires(outbox, lane))
                continue;
            *head = drop_expired(expiry, outbox, lane, now.uptime_ms);
        }
        if (!is_empty(log) && head->due_ms < expiry->due_ms)
            expiry->due_ms = head->due_ms;
    }
}
