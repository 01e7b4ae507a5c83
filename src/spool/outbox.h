/* An outbox decides which message of one target goes out next, and applies the broker's answer to
 * the spool. A message leaves the spool on its confirm. One that the broker refuses moves to a
 * retry lane, so that it holds up no other. All that an outbox knows of AMQP is that publishes have
 * rising tags. */
#ifndef TARRY_SPOOL_OUTBOX_H
#define TARRY_SPOOL_OUTBOX_H

#include "state/timekeeper.h"

#include <limits.h>

enum {
    /* The most messages in flight. It is enough for 1,000 a second over a round trip of 0.5 s. */
    OUTBOX_WINDOW = 512,
    /* The urgency of an outbox that has nothing to send. */
    OUTBOX_IDLE = INT_MAX,
};

struct outbox;

/* Call it once for each connection. `longest_delay_ms` is the longest that the broker can do. */
void outbox_start_connection(struct outbox *outbox, int64_t longest_delay_ms);
/* Call it when the connection has ended. All that is not settled will go out again. */
void outbox_end_connection(struct outbox *outbox);
/* While this is set, only high-priority messages go out. */
void outbox_set_high_only(struct outbox *outbox, bool is_high_only);

/* Returns the uptime from which outbox_next() may have a message, or INT64_MAX if something else
 * has to happen first. */
int64_t outbox_due_ms(const struct outbox *outbox);
/* Returns how urgent the next message is: the lower, the sooner. It goes by priority, and then by
 * the length of the delay. A message that is not due for an hour or more comes after all that are
 * due sooner, unless its priority is high. */
unsigned outbox_urgency(const struct outbox *outbox);

/* Takes the next message, which the caller publishes with `tag`. Returns false if there is none.
 * The message is valid until outbox_done_reading(). */
bool outbox_next(struct outbox *outbox, uint32_t tag, struct message *message);
void outbox_done_reading(struct outbox *outbox);
/* Gives the message that was taken last a label, from 1 to 255, for outbox_requeue(). */
void outbox_label(struct outbox *outbox, unsigned label);

/* These note the broker's answers. With `multiple`, an answer covers every tag up to this one. */
void outbox_confirm(struct outbox *outbox, uint32_t tag, bool multiple);
void outbox_refuse(struct outbox *outbox, uint32_t tag, bool multiple);
/* The broker could not route the message with this `seq`, so its confirm will count as a refusal.
 * With `seq` 0, that holds for every message that is not yet answered. */
void outbox_return(struct outbox *outbox, uint64_t seq);
/* The confirmed messages with this label may have been lost, so they will go out again. */
void outbox_requeue(struct outbox *outbox, unsigned label);

/* Applies the answers that have come to the spool. No batch of the spool may be open. */
void outbox_settle(struct outbox *outbox);
/* The broker has refused something, and will answer no more. If one message was in flight, that one
 * counts as refused. If several were, they next go singly, to find out which. */
void outbox_isolate_failure(struct outbox *outbox);
/* Empties the window. All that is not settled will go out again. */
void outbox_rewind(struct outbox *outbox);

/* Whether any message has been taken, and is not yet settled. */
bool outbox_has_flights(const struct outbox *outbox);
bool outbox_awaits_answers(const struct outbox *outbox);

/* The rest is for the spool, which owns the outboxes. */
struct lanes;
struct cap;

/* Returns NULL if there is no memory. */
struct outbox *outbox_open(struct lanes *lanes, struct cap *cap, enum target target,
                           struct counters *counters, const struct timekeeper *timekeeper);
/* `outbox` may be NULL. */
void outbox_close(struct outbox *outbox);
void outbox_retry_at_once(struct outbox *outbox);
/* Whether the outbox is at work on the lane's head, so that nothing else should release it. */
bool outbox_holds_head(const struct outbox *outbox, unsigned lane);
/* Whether that record may be on its way to the broker, or be there already. */
bool outbox_has_taken(const struct outbox *outbox, unsigned lane, uint64_t index);

#endif
