/* How much of a message's delay is left. Only time that is known to have passed counts. */
#ifndef TARRY_DELAY_TIMING_H
#define TARRY_DELAY_TIMING_H

#include "message/message.h"

/* Whether it can only be published with a trusted clock. */
bool timing_needs_clock(const struct message *message);

/* A lower bound on the time from `then` to `now`. */
int64_t timing_elapsed_ms(struct instant then, struct instant now);
/* An upper bound on the time until it is due; negative once it is overdue. */
int64_t timing_remaining_ms(const struct message *message, struct instant now);
/* The same, but nothing for a message that its receiver holds. */
int64_t timing_broker_wait_ms(const struct message *message, struct instant now);
bool timing_has_expired(const struct message *message, struct instant now);

/* When it is due, since 1970. 0 if that is not known. */
int64_t timing_due_ms(const struct message *message, struct instant now);

/* To a multiple of `step_ms`. Neither is negative. */
int64_t timing_round_up_ms(int64_t duration_ms, int64_t step_ms);

#endif
