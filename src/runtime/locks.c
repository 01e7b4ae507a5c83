#include "runtime/locks.h"

#include "base/binary.h"

bool locks_acquire(struct locks *locks, struct lock_claim *claim, const char *name)
{
    if (!TARRY_WITH_LOCKS)
        return true;
    uint32_t name_checksum = binary_crc32(0, span_of(name));
    if (!name || claim->name_checksum != name_checksum)
        locks_release(locks, claim);
    if (!name)
        return true;
    if (!claim->ticket && locks->count < LOCKS_MAX_CLAIMS) {
        locks->last_ticket = locks->last_ticket % UINT32_MAX + 1;
        *claim = (struct lock_claim){.ticket = locks->last_ticket, .name_checksum = name_checksum};
        locks->queue[locks->count++] = *claim;
    }
    return locks_is_granted(locks, claim);
}

bool locks_is_granted(const struct locks *locks, const struct lock_claim *claim)
{
    if (!TARRY_WITH_LOCKS || !claim->ticket)
        return false;
    for (size_t i = 0; i < locks->count; i++)
        if (locks->queue[i].name_checksum == claim->name_checksum)
            return locks->queue[i].ticket == claim->ticket;
    return false;
}

void locks_release(struct locks *locks, struct lock_claim *claim)
{
    if (!TARRY_WITH_LOCKS || !claim->ticket)
        return;
    size_t kept_count = 0;
    for (size_t i = 0; i < locks->count; i++)
        if (locks->queue[i].ticket != claim->ticket)
            locks->queue[kept_count++] = locks->queue[i];
    locks->count = kept_count;
    *claim = (struct lock_claim){0};
}
