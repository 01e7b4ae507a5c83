/* The named locks by which schedules and commands take turns. Each lock is granted in the order in
 * which it was asked for, so nobody starves. */
#ifndef TARRY_RUNTIME_LOCKS_H
#define TARRY_RUNTIME_LOCKS_H

#include "base/span.h"

enum {
    /* For each schedule and each handler, and for schedules that a reload has just removed. */
    LOCKS_MAX_CLAIMS = 96,
};

/* A place in the queue for a lock. A zeroed claim has none. It may be copied to move it. */
struct lock_claim {
    uint32_t ticket;
    /* This outlasts a reload, as the name does not. Two names with one checksum are one lock. */
    uint32_t name_checksum;
};

/* Zeroed locks are all free. */
struct locks {
    uint32_t last_ticket;
    size_t count;
    struct lock_claim queue[LOCKS_MAX_CLAIMS];
};

/* Queues for the lock, unless the claim already does, and returns whether it is granted. A claim
 * for another lock is released first. If `name` is NULL, no lock is needed, and it returns true. */
bool locks_acquire(struct locks *locks, struct lock_claim *claim, const char *name);
bool locks_is_granted(const struct locks *locks, const struct lock_claim *claim);
/* Gives up the lock, or the place in its queue. */
void locks_release(struct locks *locks, struct lock_claim *claim);

#endif
