/* Pauses between tries that double each time. They have jitter, so that the devices of a fleet do
 * not all try again in the same moment. */
#ifndef TARRY_RUNTIME_BACKOFF_H
#define TARRY_RUNTIME_BACKOFF_H

#include <stdint.h>

/* A zeroed backoff is due at once, and its next pause is the shortest. */
struct backoff {
    int64_t due_ms; /* the uptime at which the pause ends */
    int64_t ceiling_ms;
};

/* Starts a pause of between half and all of a ceiling. The ceiling starts at 1 s, and doubles with
 * each pause up to `longest_ms`. */
void backoff_pause(struct backoff *backoff, int64_t now_ms, int64_t longest_ms);
/* Ends the pause, and makes the next one the shortest. */
void backoff_reset(struct backoff *backoff);
/* Lets the pause run on, and sets the ceiling from which the next one doubles. With 0 the next one
 * is the shortest. */
void backoff_set_ceiling(struct backoff *backoff, int64_t ceiling_ms);

#endif
