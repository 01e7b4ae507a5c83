/* The scheme `ladder`: a message waits once for each non-zero decimal digit of its delay, so a
 * fixed set of queues serves every delay. See docs/delays.md. */
#ifndef TARRY_DELAY_LADDER_H
#define TARRY_DELAY_LADDER_H

#include "delay/declaration.h"

enum {
    LADDER_LEVELS = 12,
};

struct ladder_route {
    uint8_t digits[LADDER_LEVELS]; /* [0] is milliseconds */
    int digit_count;
};

/* What one connection has checked. For each level, bit 0 is its exchange and bit D a queue. */
struct ladder_checks {
    uint16_t done[LADDER_LEVELS];
};

struct ladder_route ladder_route(int64_t delay_ms);
/* "delay-K" */
const char *ladder_header(int level);

/* All of it, from the destination up, so that a half-built ladder has no entry. `differs` says
 * that the destination exists with other settings, and so may park nothing. */
void ladder_declare(const struct destination *destination, bool differs, struct declarer declarer);
/* What every message passes through. */
void ladder_check_ends(const struct destination *destination, struct declarer declarer);
/* The same for a login that may declare. It also binds the exit again. */
void ladder_rebind_ends(const struct destination *destination, bool differs,
                        struct declarer declarer);
/* What this route passes through, and `checks` does not yet cover. With `rebind` it also binds
 * those queues again. */
void ladder_check_route(const struct destination *destination, const struct ladder_route *route,
                        bool rebind, struct ladder_checks *checks, struct declarer declarer);

/* Every level, and every wait queue. */
void ladder_check_queues(const struct destination *destination, struct declarer declarer);

/* A queue of the full ladder. A smaller one may do without it. */
struct ladder_queue {
    struct name name;
    bool is_used;
};

/* A level has a wait queue for each digit from 1 to this. */
int ladder_top_digit(int level);
struct ladder_queue ladder_wait_queue(const struct destination *destination, int level, int digit);
struct ladder_queue ladder_drain_queue(const struct destination *destination);

#endif
