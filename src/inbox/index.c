#include "inbox/index.h"

#include "base/binary.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* Few, large steps: what is not yet used takes no RAM, and what a move leaves behind may. */
    GROWTH_FACTOR = 8,
    LEAST_CAPACITY = 32,
};

void index_clear(struct inbox_index *index)
{
    free(index->entries);
    *index = (struct inbox_index){.version = index->version + 1};
}

size_t index_place(const struct inbox_index *index, uint64_t serial)
{
    size_t low = 0;
    for (size_t high = index->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (index->entries[middle].serial < serial)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct index_entry *index_find(const struct inbox_index *index, uint64_t serial)
{
    size_t place = index_place(index, serial);
    return place < index->count && index->entries[place].serial == serial ? &index->entries[place]
                                                                          : NULL;
}

static bool resize(struct inbox_index *index, size_t capacity)
{
    struct index_entry *entries = realloc(index->entries, capacity * sizeof *entries);
    if (entries) {
        index->entries = entries;
        index->capacity = capacity;
    }
    return entries != NULL;
}

bool index_put(struct inbox_index *index, const struct index_entry *entry)
{
    size_t place = index_place(index, entry->serial);
    if (!index_find(index, entry->serial)) {
        if (index->count == index->capacity &&
            !resize(index, index->count ? index->count * GROWTH_FACTOR : LEAST_CAPACITY))
            return false;
        memmove(index->entries + place + 1, index->entries + place,
                (index->count - place) * sizeof *entry);
        index->count++;
    }
    index->entries[place] = *entry;
    index->version++;
    return true;
}

void index_remove(struct inbox_index *index, const struct index_entry *entry)
{
    size_t place = (size_t)(entry - index->entries);
    index->count--;
    memmove(index->entries + place, entry + 1, (index->count - place) * sizeof *entry);
    index->version++;
    size_t smaller = index->capacity / GROWTH_FACTOR;
    if (smaller >= LEAST_CAPACITY && index->count < smaller - smaller / 4)
        resize(index, smaller);
}

void index_forget(struct inbox_index *index, enum stage stage, size_t most, uint64_t most_bytes)
{
    size_t count = index_stats(index)->counts[stage];
    for (uint64_t size_bytes = index->stats.sizes_bytes[stage];
         count > most || size_bytes > most_bytes; count--) {
        const struct index_entry *first = NULL;
        for (const struct index_entry *entry = index->entries;
             entry < index->entries + index->count; entry++)
            if (entry->stage == stage && !entry->owes_receipt &&
                (!first || entry->due < first->due))
                first = entry;
        if (!first)
            return;
        size_bytes -= first->size_bytes;
        index_remove(index, first);
    }
}

const struct index_stats *index_stats(struct inbox_index *index)
{
    struct index_stats *stats = &index->stats;
    if (index->stats_version == index->version)
        return stats;
    index->stats_version = index->version;
    *stats = (struct index_stats){0};
    for (size_t i = 0; i < index->count; i++) {
        const struct index_entry *entry = &index->entries[i];
        bool waits = entry->stage == STAGE_WAITING;
        stats->counts[entry->stage]++;
        stats->sizes_bytes[entry->stage] += entry->size_bytes;
        stats->size_bytes += entry->size_bytes;
        if (entry->size_bytes > stats->largest_bytes)
            stats->largest_bytes = entry->size_bytes;
        if (waits && entry->timing == TIMED_BY_WALL)
            stats->held_count++;
        if (waits && entry->timing != TIMED_BY_UPTIME)
            stats->clock_count++;
        if (entry->stage == STAGE_ENDED || entry->owes_receipt)
            stats->answer_count++;
    }
    return stats;
}

uint32_t index_hash(struct span id)
{
    return LOW_BITS(binary_crc32(0, id), 14);
}
