#include "commands/lock_waiters.h"

static void remove_waiter(struct lock_waiters *waiters, size_t index)
{
    waiters->count--;
    waiters->items[index] = waiters->items[waiters->count];
}

bool lock_waiters_acquire(struct lock_waiters *waiters, struct locks *locks, uint64_t serial,
                          const char *name, struct lock_claim *claim)
{
    struct lock_waiter waiter = {.serial = serial};
    for (size_t i = waiters->count; i-- > 0;) {
        if (waiters->items[i].serial == serial) {
            waiter = waiters->items[i];
            remove_waiter(waiters, i);
        }
    }
    if (locks_acquire(locks, &waiter.claim, name)) {
        *claim = waiter.claim;
        return true;
    }
    /* Fewer than `concurrency` are blocked, so this makes room. */
    if (waiters->count == COUNT_OF(waiters->items))
        lock_waiters_drop_granted(waiters, locks);
    waiters->items[waiters->count++] = waiter;
    return false;
}

size_t lock_waiters_count_blocked(const struct lock_waiters *waiters,
                                  const struct command_context *context, uint32_t *groups)
{
    size_t count = 0;
    for (size_t i = 0; i < waiters->count; i++) {
        const struct lock_waiter *waiter = &waiters->items[i];
        struct inbox_entry entry;
        if (locks_is_granted(context->locks, &waiter->claim))
            continue;
        count++;
        if (inbox_find(context->inbox, waiter->serial, &entry) && entry.group)
            *groups |= 1U << entry.group;
    }
    return count;
}

bool lock_waiters_has_granted(const struct lock_waiters *waiters, const struct locks *locks)
{
    for (size_t i = 0; i < waiters->count; i++)
        if (locks_is_granted(locks, &waiters->items[i].claim))
            return true;
    return false;
}

void lock_waiters_drop_granted(struct lock_waiters *waiters, struct locks *locks)
{
    for (size_t i = waiters->count; i-- > 0;) {
        if (locks_is_granted(locks, &waiters->items[i].claim)) {
            locks_release(locks, &waiters->items[i].claim);
            remove_waiter(waiters, i);
        }
    }
}

void lock_waiters_drop_ended(struct lock_waiters *waiters, const struct command_context *context)
{
    for (size_t i = waiters->count; i-- > 0;) {
        struct lock_waiter *waiter = &waiters->items[i];
        struct inbox_entry entry;
        /* A reload may have taken its lock away, and with that its group. */
        if (inbox_find(context->inbox, waiter->serial, &entry) && entry.stage == STAGE_WAITING &&
            entry.group && waiter->claim.ticket)
            continue;
        locks_release(context->locks, &waiter->claim);
        remove_waiter(waiters, i);
    }
}
