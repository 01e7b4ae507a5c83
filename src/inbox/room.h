/* Keeps the journal within [commands] max_size, and says how much more fits. */
#ifndef TARRY_INBOX_ROOM_H
#define TARRY_INBOX_ROOM_H

#include "inbox/journal.h"

/* Shares of `max_size`, as divisors. */
enum {
    /* Kept from new commands, for cancels and results. */
    ROOM_RESERVE_SHARE = 8,
    /* Kept from those too, for the records that make room. */
    ROOM_LAST_RESERVE_SHARE = 32,
};

uint64_t room_share_bytes(const struct journal *journal, unsigned divisor);
/* Returns the room that records of that size may take, beside one of the reserves. It is less than
 * 0 if the journal has too much already. */
int64_t room_left_bytes(const struct journal *journal, uint64_t size_bytes, unsigned reserve_share);
bool room_needs_compaction(const struct journal *journal);
/* Writes the record, after compacting if it has to. */
bool room_write(struct journal *journal, const struct command *command);

#endif
