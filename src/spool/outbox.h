/* Decides which message of one target goes out next, and what its outcome does to the spool.
 * A message leaves the spool on its confirm. One that the broker refuses moves to a retry lane, so
 * that it holds up no other. It knows nothing of AMQP but that publishes have rising tags. */
#ifndef TARRY_SPOOL_OUTBOX_H
#define TARRY_SPOOL_OUTBOX_H

#include "runtime/backoff.h"
#include "spool/long_delays.h"
#include "spool/spool.h"
#include "state/timekeeper.h"
#include "store/log_reader.h"

enum {
    /* Enough for 1,000 messages a second over a round trip of half a second. */
    OUTBOX_WINDOW = 512,
    /* The urgency with nothing to send. */
    OUTBOX_IDLE = 2 * LANE_COUNT,
};

/* A record that has been read, and is not yet released. */
struct flight {
    struct log_position after;
    uint32_t size_bytes;
    uint32_t tag;
    uint32_t seq;
    uint8_t lane;
    uint8_t state;
    uint8_t label;
    bool stays; /* it could not be moved */
};

/* One pass over a retry lane. */
struct round {
    uint64_t end_index;
    unsigned refusals;
};

struct outbox {
    struct spool *spool;
    const struct timekeeper *timekeeper;
    enum target target;
    int64_t longest_delay_ms; /* that the broker can do */
    bool is_high_only;
    struct log_reader readers[LANE_COUNT];
    /* The uptime at which the message last read was due, as a guess for the next. */
    int64_t dues_ms[LANE_COUNT];
    struct buffer record;
    struct long_delays long_delays[LANE_COUNT];
    uint32_t long_delay_lanes; /* a bit for each lane that may have some */

    struct setbacks *setbacks;
    struct round rounds[PRIORITY_COUNT];
    bool retries_succeed;
    size_t alone_count; /* so many go out one at a time */
    bool last_went_alone;
    uint32_t stalled_lanes; /* a bit for each that could not be read */
    struct backoff stall;

    size_t first;
    size_t count;
    struct flight flights[OUTBOX_WINDOW];
};

/* `outbox` must be zeroed, so that the part of its window that is never used takes no RAM. */
void outbox_open(struct outbox *outbox, struct spool *spool, const struct timekeeper *timekeeper,
                 enum target target);
void outbox_close(struct outbox *outbox);

/* When outbox_next() may have something: INT64_MAX if that takes an event first. */
int64_t outbox_due_ms(const struct outbox *outbox);
/* Of the lane that is next, given room in the window: the lower, the sooner. It goes by priority
 * and class, but a lane with an hour to spare waits for those with less. */
unsigned outbox_urgency(const struct outbox *outbox);
/* Takes the next message, to be published with `tag`. It is valid until outbox_done_reading(). */
bool outbox_next(struct outbox *outbox, uint32_t tag, struct message *message);
void outbox_done_reading(struct outbox *outbox);

/* The broker's answers. `multiple` covers every tag up to this one. */
void outbox_confirm(struct outbox *outbox, uint32_t tag, bool multiple, bool taken);
void outbox_return(struct outbox *outbox, uint64_t seq);
/* Labels the message that was taken last, with a number from 1. */
void outbox_label(struct outbox *outbox, unsigned label);
/* The confirms of the messages with that label do not count: they will go out again. */
void outbox_requeue(struct outbox *outbox, unsigned label);
/* Whether that record may be on its way to the broker. */
bool outbox_has_taken(const struct outbox *outbox, unsigned lane, uint64_t index);
bool outbox_awaits_answers(const struct outbox *outbox);

/* Applies the outcomes that are known to the spool. Nothing else may be waiting for a commit. */
void outbox_settle(struct outbox *outbox);
/* The broker has refused something, and will answer no more. If one message was on its way, it
 * is that. If several were, they next go one at a time, to find out. */
void outbox_isolate_failure(struct outbox *outbox);
/* All that is not settled will go out again. */
void outbox_rewind(struct outbox *outbox);

#endif
