/* Spreads events evenly, so that there are at most a given number in a second. */
#ifndef TARRY_RUNTIME_PACE_H
#define TARRY_RUNTIME_PACE_H

#include <stdint.h>

struct pace {
    int64_t rate; /* events in a second; 0 for no limit */
    int64_t due_ns;
};

/* Returns the uptime from which the next event may happen. */
int64_t pace_due_ms(const struct pace *pace);
void pace_count(struct pace *pace, int64_t now_ms);

#endif
