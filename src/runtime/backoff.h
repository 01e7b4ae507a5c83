/* Pauses that double, with jitter so that a fleet does not retry in step. */
#ifndef TARRY_RUNTIME_BACKOFF_H
#define TARRY_RUNTIME_BACKOFF_H

#include <stdint.h>

/* Zeroed, it is due at once and its next pause is the shortest. */
struct backoff {
    int64_t due_ms;
    int64_t ceiling_ms;
};

/* Sets `due_ms` to between half and all of a ceiling that starts at 1 s and doubles each time. */
void backoff_pause(struct backoff *backoff, int64_t now_ms, int64_t longest_ms);

#endif
