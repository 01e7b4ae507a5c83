/* What the inbox keeps in RAM: enough of each command to know its turn, and to find it on flash.
 *
 * The entries are an array, sorted by serial. Each block of 64 has a summary, so that a search
 * opens only the blocks that may have what it wants. A removed entry stays as a hole until an
 * eighth of the array is holes. With all of that, an entry costs at most 30 bytes. */
#ifndef TARRY_INBOX_INDEX_H
#define TARRY_INBOX_INDEX_H

#include "inbox/entry.h"

enum {
    INDEX_SEGMENT_BITS = 20,
    INDEX_OFFSET_BITS = 17,
    INDEX_HASH_BITS = 21,
};

struct index_entry {
    uint64_t serial : 36;
    uint64_t due : 43;                     /* as in struct inbox_entry */
    uint32_t segment : INDEX_SEGMENT_BITS; /* the low bits of its number */
    uint32_t offset : INDEX_OFFSET_BITS;
    uint32_t size_bytes : 25;
    uint32_t id_hash : INDEX_HASH_BITS;
    uint32_t attempts : 10;
    uint32_t group : 5;
    uint32_t stage : 3; /* STAGE_GONE in a hole */
    uint32_t timing : 2;
    uint32_t owes_receipt : 1;
    uint32_t may_come_again : 1;
} __attribute__((packed));

/* For assigning to a field that has `count` bits. */
#define LOW_BITS(value, count) ((value) & ((UINT64_C(1) << (count)) - 1))

struct index_stats {
    size_t counts[STAGE_COUNT];
    uint64_t sizes_bytes[STAGE_COUNT];
    uint64_t size_bytes;
    size_t held_count;
    size_t clock_count;  /* of those that wait, and need a trusted clock */
    size_t answer_count; /* of those that owe a result or a receipt */
};

struct index_block;

/* A zeroed index is empty. An entry may move whenever another is added or removed. */
struct inbox_index {
    struct index_entry *entries;
    struct index_block *blocks;
    size_t count; /* with the holes */
    size_t capacity;
    size_t hole_count;
    bool is_loading;
    size_t unmerged_count; /* while it loads, the last so many are sorted only among themselves */
    uint64_t version;      /* rises with each change */
    struct index_stats stats;
};

void index_clear(struct inbox_index *index);
/* Between these two, entries may be added in any order, and only index_find() finds them. */
void index_start_loading(struct inbox_index *index);
void index_end_loading(struct inbox_index *index);

/* Adds the entry, or replaces the one that has its serial. A new serial must be the highest, unless
 * the index is loading. It fails only if there is no memory. */
bool index_put(struct inbox_index *index, const struct index_entry *entry);
void index_remove(struct inbox_index *index, const struct index_entry *entry);

/* These return NULL if there is no such entry. */
const struct index_entry *index_find(const struct inbox_index *index, uint64_t serial);
const struct index_entry *index_next(const struct inbox_index *index, struct inbox_walk *walk);
const struct index_entry *index_first_due(const struct inbox_index *index,
                                          const struct inbox_search *search);
/* Finds the latest entry below that serial whose id has the hash. */
const struct index_entry *index_find_hash(const struct inbox_index *index, uint32_t id_hash,
                                          uint64_t below_serial);

/* Returns the serial from which the last `count` entries of the set begin, or 0 if it has fewer. */
uint64_t index_serial_of_last(const struct inbox_index *index, enum inbox_set set, size_t count);
uint32_t index_largest_bytes(const struct inbox_index *index);
uint32_t index_hash(struct span id);

#endif
