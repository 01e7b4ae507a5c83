/* What the inbox keeps in RAM: enough of each command to know its turn, and to find it on flash. */
#ifndef TARRY_INBOX_INDEX_H
#define TARRY_INBOX_INDEX_H

#include "inbox/inbox.h"

enum {
    INDEX_SEGMENT_BITS = 20,
    INDEX_OFFSET_BITS = 17,
};

/* An entry takes 22 bytes, so that 10,000 take 215 KiB. */
struct index_entry {
    uint64_t serial : 36;
    uint64_t due : 43; /* in milliseconds, as `timing` says. For a memory, its turn */
    uint32_t segment : INDEX_SEGMENT_BITS; /* the low bits of its number */
    uint32_t offset : INDEX_OFFSET_BITS;
    uint32_t size_bytes : 25;
    uint32_t id_hash : 14;
    uint32_t attempts : 10;
    uint32_t group : 5;
    uint32_t stage : 3;
    uint32_t timing : 2;
    uint32_t owes_receipt : 1;
} __attribute__((packed));

/* For assigning to a field that has `count` bits. */
#define LOW_BITS(value, count) ((value) & ((UINT64_C(1) << (count)) - 1))

struct index_stats {
    size_t counts[STAGE_COUNT];
    uint64_t sizes_bytes[STAGE_COUNT];
    uint64_t size_bytes;
    uint64_t largest_bytes;
    size_t held_count;
    size_t clock_count;  /* of those that wait, and need a trusted clock */
    size_t answer_count; /* of those that owe a result or a receipt */
};

/* A zeroed index is empty. An entry moves whenever another is added or removed. */
struct inbox_index {
    struct index_entry *entries; /* sorted by serial */
    size_t count;
    size_t capacity;
    uint64_t version; /* rises with each change */
    uint64_t stats_version;
    struct index_stats stats;
};

void index_clear(struct inbox_index *index);
const struct index_entry *index_find(const struct inbox_index *index, uint64_t serial);
/* Returns the place of the first entry whose serial is at least this. */
size_t index_place(const struct inbox_index *index, uint64_t serial);
/* Adds the entry, or replaces the one that has its serial. It fails only if there is no memory. */
bool index_put(struct inbox_index *index, const struct index_entry *entry);
void index_remove(struct inbox_index *index, const struct index_entry *entry);
/* Removes the oldest memories of one stage, until they are within both bounds. */
void index_forget(struct inbox_index *index, enum stage stage, size_t most, uint64_t most_bytes);

const struct index_stats *index_stats(struct inbox_index *index);
uint32_t index_hash(struct span id);

#endif
