/* The scheme `ladder`, in which a fixed set of queues serves every delay. The ladder has a level
 * for each decimal place of a delay in milliseconds, and each level has a wait queue for each
 * non-zero digit. A message with a delay of 305 ms waits 300 ms in one queue, and then 5 ms in
 * another. It leaves through the exit, an exchange that is bound to the destination.
 *
 * This module only describes the ladder, to a declarer. See docs/ladder.md. */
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

/* What has been checked so far. For each level, bit 0 stands for its exchange, and bit D
 * for the wait queue of digit D. */
struct ladder_checks {
    uint16_t done[LADDER_LEVELS];
};

struct ladder_checks ladder_checks_of_everything(void);
void ladder_checks_add(struct ladder_checks *checks, const struct ladder_checks *more);

struct ladder_route ladder_route(int64_t delay_ms);
/* Returns the name of the header that carries a level's digit, such as "delay-3". */
const char *ladder_header(int level);

/* Declares the whole ladder. It starts at the destination and ends with the entry, so that no
 * message can enter a half-built ladder. `differs` says that the destination exists with other
 * settings, and so may not park anything. */
void ladder_declare(const struct destination *destination, bool differs, struct declarer declarer);
/* Checks the parts that every message passes through. */
void ladder_check_ends(const struct destination *destination, struct declarer declarer);
/* Checks the ladder's ends and binds its exit again. The login must be allowed to declare. */
void ladder_rebind_ends(const struct destination *destination, bool differs,
                        struct declarer declarer);
/* Checks every part, and makes only those at the ends again. It fails on a ladder that is not
 * whole, and takes a seventh of the bytes of ladder_declare(). */
void ladder_survey(const struct destination *destination, bool differs, struct declarer declarer);
/* Checks the parts that this route passes through, unless `checks` already covers them. `matched`
 * is NULL if the login may not declare. Otherwise this also binds the route's queues again, and
 * declares those that `matched` does not cover, which fails if they have other settings. */
void ladder_check_route(const struct destination *destination, const struct ladder_route *route,
                        const struct ladder_checks *matched, struct ladder_checks *checks,
                        struct declarer declarer);

/* Declares the exchange through which a sender can see that its message is parked. */
void ladder_declare_parked_copies(const struct destination *destination, struct declarer declarer);

/* Checks every level and every wait queue. */
void ladder_check_queues(const struct destination *destination, struct declarer declarer);

/* A queue of the full ladder. A coarser resolution or a shorter longest delay may leave it
 * unused. */
struct ladder_queue {
    struct name name;
    bool is_used;
};

/* A level has a wait queue for each digit from 1 to this. */
int ladder_top_digit(int level);
struct ladder_queue ladder_wait_queue(const struct destination *destination, int level, int digit);
struct ladder_queue ladder_drain_queue(const struct destination *destination);

#endif
