/* What a publisher does after the broker has closed its channel because of a message.
 *
 * The close does not say which message it was. So for a while the publisher sends a barrier after
 * each message, and the next close is the fault of the first whose barrier has no answer. If a
 * routing key was forbidden, it also has the keys of the next messages screened before it sends
 * them. See uplink/key_screen.h. */
#ifndef TARRY_UPLINK_SUSPICION_H
#define TARRY_UPLINK_SUSPICION_H

#include <stdbool.h>
#include <stdint.h>

/* A zeroed one suspects nothing. */
struct suspicion {
    unsigned closes_in_a_row; /* with no confirm between them */
    /* Since the channel opened, the messages up to the first tag have a barrier after them, and
     * those up to the second have had it answered. */
    uint32_t last_watched_tag;
    uint32_t last_cleared_tag;
    unsigned screening_length; /* it grows with each forbidden key */
    unsigned to_screen_count;
};

/* Returns the tag of the message that has closed the channel, or 0 if that is not known. */
uint32_t suspicion_culprit(const struct suspicion *suspicion, uint32_t last_tag);
void suspicion_take_close(struct suspicion *suspicion, bool is_refusal);
void suspicion_take_forbidden_key(struct suspicion *suspicion);
void suspicion_take_confirm(struct suspicion *suspicion);
/* Returns whether the barrier was one that followed a message. */
bool suspicion_take_barrier(struct suspicion *suspicion, uint32_t last_tag);
void suspicion_count_sent(struct suspicion *suspicion);
/* Call it when nothing is left to send. */
void suspicion_end_screening(struct suspicion *suspicion);

bool suspicion_wants_barrier(const struct suspicion *suspicion, uint32_t tag);
bool suspicion_wants_screening(const struct suspicion *suspicion);
/* The broker may be refusing every message. Then they first go singly, and later with pauses. */
bool suspicion_wants_single_flights(const struct suspicion *suspicion);
bool suspicion_wants_pause(const struct suspicion *suspicion);

#endif
