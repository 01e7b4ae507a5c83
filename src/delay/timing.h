/* Works out how much of a message's delay is left. Only time that is known to have passed counts,
 * so a message may be late after a reboot, but is never early. */
#ifndef TARRY_DELAY_TIMING_H
#define TARRY_DELAY_TIMING_H

#include "message/message.h"

/* Whether the message can be published only while the wall clock is trusted. */
bool timing_needs_clock(const struct message *message);

/* Returns a lower bound on the time from `then` to `now`. */
int64_t timing_elapsed_ms(struct instant then, struct instant now);
/* Returns an upper bound on the time until the message is due. It is negative if that has
 * passed. */
int64_t timing_remaining_ms(const struct message *message, struct instant now);
/* Returns how long the broker has to delay the message. That is 0 if its receiver does the
 * waiting. */
int64_t timing_broker_wait_ms(const struct message *message, struct instant now);
/* Returns how much longer the message is worth sending: less than 0 once it has expired, and
 * INT64_MAX if it never does, or if that cannot be known yet. */
int64_t timing_life_left_ms(const struct message *message, struct instant now);
bool timing_has_expired(const struct message *message, struct instant now);

/* Returns when the message is due, as a time since 1970, or 0 if that is not known. */
int64_t timing_due_ms(const struct message *message, struct instant now);

/* Rounds up to a multiple of `step_ms`. Neither argument may be negative. */
int64_t timing_round_up_ms(int64_t duration_ms, int64_t step_ms);

#endif
