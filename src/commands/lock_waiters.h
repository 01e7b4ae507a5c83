/* The commands that are due, and wait only for their handler's lock. Each takes one of the places
 * that `concurrency` allows, so it can start as soon as its turn has come. */
#ifndef TARRY_COMMANDS_LOCK_WAITERS_H
#define TARRY_COMMANDS_LOCK_WAITERS_H

#include "commands/command_context.h"

struct lock_waiter {
    uint64_t serial;
    struct lock_claim claim;
};

/* A zeroed list is empty. */
struct lock_waiters {
    size_t count;
    struct lock_waiter items[CONFIG_MAX_CONCURRENCY];
};

/* Returns whether the command has got the lock, and then hands over the claim. Otherwise the
 * command waits from now on. `name` may be NULL, for no lock. */
bool lock_waiters_acquire(struct lock_waiters *waiters, struct locks *locks, uint64_t serial,
                          const char *name, struct lock_claim *claim);
/* Returns how many have not got their lock, and adds a bit for the group of each to `groups`. */
size_t lock_waiters_count_blocked(const struct lock_waiters *waiters,
                                  const struct command_context *context, uint32_t *groups);
bool lock_waiters_has_granted(const struct lock_waiters *waiters, const struct locks *locks);
/* Removes those that have got their lock. Call it when no command can start, so that a lock is not
 * kept from others for nothing. */
void lock_waiters_drop_granted(struct lock_waiters *waiters, struct locks *locks);
/* Removes those that have been cancelled, or have ended in another way. */
void lock_waiters_drop_ended(struct lock_waiters *waiters, const struct command_context *context);

#endif
