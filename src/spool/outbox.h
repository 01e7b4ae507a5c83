/* An outbox decides which message of one target goes out next, and applies the broker's answer to
 * the spool. A message leaves the spool on its confirm. One that the broker refuses moves to a
 * retry lane, so that it holds up no other. All that an outbox knows of AMQP is that publishes have
 * rising tags.
 *
 * Each target has a main outbox. While that is busy with a large message, an express outbox can
 * take the high-priority messages, for another channel. */
#ifndef TARRY_SPOOL_OUTBOX_H
#define TARRY_SPOOL_OUTBOX_H

#include "state/timekeeper.h"

#include <limits.h>

enum {
    /* The most messages in flight. It is enough for 1,000 a second over a round trip of 0.5 s. */
    OUTBOX_WINDOW = 512,
    /* The urgency of an outbox that has nothing to send. */
    OUTBOX_IDLE = INT_MAX,
    /* The most stuck messages of one target that are known by name. */
    OUTBOX_MAX_STUCK = 4,
};

struct outbox;

/* Call it once for each connection. `longest_delay_ms` is the longest that the broker can do. */
void outbox_start_connection(struct outbox *outbox, int64_t longest_delay_ms);
/* Call it when the connection has ended. All that is not settled will go out again. */
void outbox_end_connection(struct outbox *outbox);
/* Call it before that if the link has dropped. A large message that is cut off again and again
 * steps aside: see spool/stuck_messages.h. */
void outbox_note_drop(struct outbox *outbox);
/* While this is set, only high-priority messages go out. */
void outbox_set_high_only(struct outbox *outbox, bool is_high_only);

/* A main outbox can have one express outbox, which has to be closed before its connection ends.
 * Returns NULL if there is no memory. */
struct outbox *outbox_open_express(struct outbox *main_outbox);
/* `express` may be NULL. */
void outbox_close_express(struct outbox *express);

/* Returns the uptime from which outbox_next() may have a message, or INT64_MAX if something else
 * has to happen first. */
int64_t outbox_due_ms(const struct outbox *outbox);
/* Returns how urgent the next message is: the lower, the sooner. It goes by priority, and then by
 * the length of the delay. A message that is not due for an hour or more comes after all that are
 * due sooner, unless its priority is high. Retries that are likely to fail come last. */
unsigned outbox_urgency(const struct outbox *outbox);
/* Whether the next message goes before all that are not of high priority. */
bool outbox_has_high(const struct outbox *outbox);

/* Takes the next message, which the caller publishes with `tag`. Returns false if there is none,
 * or if this step has read enough. The message is valid until outbox_done_reading(). */
bool outbox_next(struct outbox *outbox, uint32_t tag, struct message *message);
void outbox_done_reading(struct outbox *outbox);
/* It returns whether to go on. The message is valid only during the call. */
typedef bool outbox_visitor(void *context, const struct message *message);
/* Shows the messages that are likely to be next, as many as one step may read, and takes none. */
void outbox_preview(const struct outbox *outbox, outbox_visitor *visit, void *context);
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

/* Applies the answers that have come to the spool, as far as one step may. No transaction of the
 * spool may be open. */
void outbox_settle(struct outbox *outbox);
bool outbox_can_settle(const struct outbox *outbox);
/* The message with this tag has made the broker close the channel, so it counts as refused. Rewind
 * the outbox after it. */
void outbox_blame(struct outbox *outbox, uint32_t tag);
/* Empties the window. All that is not settled will go out again. */
void outbox_rewind(struct outbox *outbox);
/* A message that expires in flight leaves the spool, but may yet be confirmed, so it is counted
 * when its flight ends. This counts it as expired now, for when no answer is to be expected. */
void outbox_count_expired_flights(struct outbox *outbox);

/* Whether any message has been taken, and is not yet settled. */
bool outbox_has_flights(const struct outbox *outbox);
/* The same for a main outbox together with its express outbox. */
bool outbox_has_any_flights(const struct outbox *outbox);
size_t outbox_count_unanswered(const struct outbox *outbox);

/* A message that has stepped aside, because the link drops before it gets through. */
struct outbox_stuck {
    const char *id; /* valid until the next turn of the loop */
    size_t size_bytes;
    unsigned tries;
    int64_t retry_in_ms; /* at the earliest */
};

/* Returns how many it has put into the list. */
size_t outbox_list_stuck(const struct outbox *outbox, struct outbox_stuck list[OUTBOX_MAX_STUCK]);

/* The rest is for the spool, which owns the outboxes. */
struct lanes;
struct cap;
struct log_position;

/* Returns NULL if there is no memory. */
struct outbox *outbox_open(struct lanes *lanes, struct cap *cap, enum target target,
                           struct counters *counters, const struct timekeeper *timekeeper);
/* `outbox` may be NULL. */
void outbox_close(struct outbox *outbox);
void outbox_set_compression(struct outbox *outbox, enum compression compression);
void outbox_retry_at_once(struct outbox *outbox);
/* Whether the lane's first message is in flight, and is known to have no expiry. */
bool outbox_head_never_expires(const struct outbox *outbox, unsigned lane);
/* Releases the lane's first message, which has expired and ends at `after`. Returns how many to
 * count as expired, which is 0 if it may have reached the broker. */
uint32_t outbox_expire_head(struct outbox *outbox, unsigned lane, struct log_position after);
/* Call it when the lane's first record may have been released by something else. */
void outbox_follow_cursor(struct outbox *outbox, unsigned lane);
/* Whether that record may be on its way to the broker, or be there already. */
bool outbox_has_taken(const struct outbox *outbox, unsigned lane, uint64_t index);

#endif
