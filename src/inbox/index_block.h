/* The summary of one block of the index's entries. */
#ifndef TARRY_INBOX_INDEX_BLOCK_H
#define TARRY_INBOX_INDEX_BLOCK_H

#include "inbox/index.h"

enum {
    BLOCK_ENTRIES = 64,
    BLOCK_FILTER_BITS = 1024,
};

struct index_block {
    int64_t first_due_ms[TIMED_SET_COUNT]; /* INT64_MAX if it has none of that set */
    unsigned sets;                         /* a bit for each set that it has an entry of */
    uint32_t waiting_groups;               /* likewise */
    uint32_t largest_bytes;
    uint8_t id_filter[BLOCK_FILTER_BITS / 8]; /* a Bloom filter, with two bits for each id */
};

/* Returns a bit for each set that the entry is in. A hole is in none. */
unsigned index_entry_sets(const struct index_entry *entry);

void index_block_summarise(struct index_block *block, const struct index_entry *entries,
                           size_t count);
bool index_block_may_have(const struct index_block *block, uint32_t id_hash);

#endif
