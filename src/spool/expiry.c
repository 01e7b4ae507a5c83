#include "spool/expiry.h"

#include "base/units.h"
#include "delay/timing.h"
#include "message/record.h"
#include "store/log_reader.h"

enum {
    RECORDS_IN_A_TURN = 512,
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

/* Returns how much longer the record is worth sending: less than 0 once it has expired, and
 * INT64_MAX if it never does, or if that cannot be known yet. */
static int64_t life_left_ms(const struct expiry *expiry, struct span record, struct instant now)
{
    struct message message;
    if (!record_decode(record, &message) || !message.expire_ms)
        return INT64_MAX;
    if (message.at_ms && !now.wall_ms)
        return INT64_MAX;
    timekeeper_date(expiry->timekeeper, &message.accepted);
    return timing_remaining_ms(&message, now) + message.expire_ms;
}

/* Returns the uptime at which to look at the lane again, or 0 if it has removed the head. */
static int64_t drop_head_if_expired(struct expiry *expiry, struct log *log,
                                    struct log_reader *reader, struct buffer *record)
{
    struct instant now = timekeeper_now(expiry->timekeeper);
    struct error unused;
    uint64_t seq;
    enum log_result result = log_read(reader, log, record, &seq, &unused);
    if (result == LOG_TOMBSTONE) {
        log_release(log, reader->position, true);
        return 0;
    }
    if (result == LOG_FAILED)
        return now.uptime_ms + MINUTE_MS;
    if (result == LOG_END)
        return now.uptime_ms;
    /* The outbox counts damage, when it comes to it. */
    if (result == LOG_GAP)
        return INT64_MAX;

    int64_t life_ms = life_left_ms(expiry, buffer_span(record), now);
    if (life_ms == INT64_MAX)
        return INT64_MAX;
    /* With the extra second, a steady stream of messages expires in groups. */
    if (life_ms >= 0)
        return now.uptime_ms + life_ms + SECOND_MS;
    counters_add(expiry->counters, COUNT_EXPIRED, 1);
    log_release(log, reader->position, false);
    return 0;
}

static struct lane_head drop_expired(struct expiry *expiry, struct log *log, int64_t now_ms)
{
    struct log_reader reader = log_reader_at(log_start(log));
    struct buffer record = {0};
    int64_t due_ms = 0;
    for (int count = 0; count < RECORDS_IN_A_TURN && !due_ms; count++)
        due_ms = drop_head_if_expired(expiry, log, &reader, &record);
    log_reader_rest(&reader);
    buffer_free(&record);
    return (struct lane_head){.index = log_start(log).index, .read_ms = now_ms, .due_ms = due_ms};
}

static bool is_empty(const struct log *log)
{
    return log_start(log).index >= log_end(log).index;
}

void expiry_step(struct expiry *expiry, const struct outbox *outbox)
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
        if (is_empty(log))
            continue;
        if (head->index != log_start(log).index)
            head->due_ms = head->read_ms + NEW_HEAD_PAUSE_MS;
        if (now.uptime_ms >= head->due_ms) {
            if (outbox_holds_head(outbox, lane))
                continue;
            *head = drop_expired(expiry, log, now.uptime_ms);
        }
        if (!is_empty(log) && head->due_ms < expiry->due_ms)
            expiry->due_ms = head->due_ms;
    }
}
