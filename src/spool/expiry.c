#include "spool/expiry.h"

#include "base/units.h"
#include "delay/timing.h"
#include "message/record.h"
#include "store/log_reader.h"

enum {
    RECORDS_IN_A_TURN = 512,
};

/* Returns how long until it is worth looking again. */
static int64_t sweep_lane(struct spool *spool, unsigned number, const struct timekeeper *timekeeper)
{
    struct log *lane = spool_lane(spool, number);
    struct log_reader reader = log_reader_at(log_start(lane));
    struct instant now = timekeeper_now(timekeeper);
    struct buffer record = {0};
    int64_t pause_ms = 0;
    for (int count = 0; count < RECORDS_IN_A_TURN && !pause_ms; count++) {
        struct error unused;
        struct message message;
        uint64_t seq;
        enum log_result result = log_read(&reader, lane, &record, &seq, &unused);
        if (result == LOG_TOMBSTONE) {
            log_release(lane, reader.position, true);
            continue;
        }
        pause_ms = result == LOG_FAILED ? MINUTE_MS : INT64_MAX;
        if (result != LOG_RECORD || !record_decode(buffer_span(&record), &message) ||
            !message.expire_ms || (message.at_ms && !now.wall_ms))
            break;

        timekeeper_date(timekeeper, &message.accepted);
        int64_t life_ms = timing_remaining_ms(&message, now) + message.expire_ms;
        if (life_ms < 0) {
            counters_add(&spool->counters, COUNT_EXPIRED, 1);
            log_release(lane, reader.position, false);
            pause_ms = 0;
        } else {
            pause_ms = life_ms + SECOND_MS;
        }
    }
    log_reader_rest(&reader);
    buffer_free(&record);
    return pause_ms;
}

void sweep_expired(struct spool *spool, const struct timekeeper *timekeeper)
{
    int64_t now_ms = timekeeper_now(timekeeper).uptime_ms;
    if (now_ms < spool->sweep_due_ms)
        return;
    spool->sweep_due_ms = INT64_MAX;
    for (unsigned number = 0; number < SPOOL_LANES; number++) {
        int64_t pause_ms = sweep_lane(spool, number, timekeeper);
        if (pause_ms < spool->sweep_due_ms - now_ms)
            spool->sweep_due_ms = now_ms + pause_ms;
    }
}
