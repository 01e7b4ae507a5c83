#include "inbox/catalog.h"

#include "base/binary.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* Few, large steps: what is not yet used takes no RAM, and what a move leaves behind may. */
    GROWTH_FACTOR = 8,
    LEAST_CAPACITY = 32,
};

void catalog_clear(struct catalog *catalog)
{
    free(catalog->entries);
    *catalog = (struct catalog){.version = catalog->version + 1};
}

size_t catalog_place(const struct catalog *catalog, uint64_t serial)
{
    size_t low = 0;
    for (size_t high = catalog->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (catalog->entries[middle].serial < serial)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct entry *catalog_find(const struct catalog *catalog, uint64_t serial)
{
    size_t place = catalog_place(catalog, serial);
    return place < catalog->count && catalog->entries[place].serial == serial
               ? &catalog->entries[place]
               : NULL;
}

static bool resize(struct catalog *catalog, size_t capacity)
{
    struct entry *entries = realloc(catalog->entries, capacity * sizeof *entries);
    if (entries) {
        catalog->entries = entries;
        catalog->capacity = capacity;
    }
    return entries != NULL;
}

bool catalog_put(struct catalog *catalog, const struct entry *entry)
{
    size_t place = catalog_place(catalog, entry->serial);
    if (!catalog_find(catalog, entry->serial)) {
        if (catalog->count == catalog->capacity &&
            !resize(catalog, catalog->count ? catalog->count * GROWTH_FACTOR : LEAST_CAPACITY))
            return false;
        memmove(catalog->entries + place + 1, catalog->entries + place,
                (catalog->count++ - place) * sizeof *entry);
    }
    catalog->entries[place] = *entry;
    catalog->version++;
    return true;
}

void catalog_remove(struct catalog *catalog, const struct entry *entry)
{
    size_t place = (size_t)(entry - catalog->entries);
    memmove(catalog->entries + place, entry + 1, (--catalog->count - place) * sizeof *entry);
    catalog->version++;
    size_t smaller = catalog->capacity / GROWTH_FACTOR;
    if (smaller >= LEAST_CAPACITY && catalog->count < smaller - smaller / 4)
        resize(catalog, smaller);
}

void catalog_forget(struct catalog *catalog, enum stage stage, size_t most, uint64_t most_bytes)
{
    size_t count = catalog_census(catalog)->counts[stage];
    for (uint64_t size_bytes = catalog->census.sizes_bytes[stage];
         count > most || size_bytes > most_bytes; count--) {
        const struct entry *first = NULL;
        for (const struct entry *entry = catalog->entries;
             entry < catalog->entries + catalog->count; entry++)
            if (entry->stage == stage && !entry->owes_receipt &&
                (!first || entry->due < first->due))
                first = entry;
        if (!first)
            return;
        size_bytes -= first->size_bytes;
        catalog_remove(catalog, first);
    }
}

const struct census *catalog_census(struct catalog *catalog)
{
    struct census *census = &catalog->census;
    if (catalog->census_version == catalog->version)
        return census;
    catalog->census_version = catalog->version;
    *census = (struct census){0};
    for (size_t i = 0; i < catalog->count; i++) {
        const struct entry *entry = &catalog->entries[i];
        bool waits = entry->stage == STAGE_WAITING;
        census->counts[entry->stage]++;
        census->sizes_bytes[entry->stage] += entry->size_bytes;
        census->size_bytes += entry->size_bytes;
        if (entry->size_bytes > census->largest_bytes)
            census->largest_bytes = entry->size_bytes;
        census->held_count += waits && entry->timing == TIMED_BY_WALL;
        census->clock_count += waits && entry->timing != TIMED_BY_UPTIME;
        census->answer_count += entry->stage == STAGE_ENDED || entry->owes_receipt;
    }
    return census;
}

uint32_t catalog_hash(struct span id)
{
    return LOW_BITS(binary_crc32(0, id), 14);
}
