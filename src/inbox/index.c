#include "inbox/index.h"

#include "base/binary.h"
#include "inbox/index_block.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* Few, large steps: what is not yet used takes no RAM, and what a move leaves behind may. */
    GROWTH_FACTOR = 4,
    HOLE_SHARE = 8,
    /* A merge moves the whole array, so it is done for this many entries at once. */
    MOST_UNMERGED = 256,
};

_Static_assert((sizeof(struct index_entry) * BLOCK_ENTRIES + sizeof(struct index_block)) *
                       HOLE_SHARE / (HOLE_SHARE - 1) <=
                   (size_t)30 * BLOCK_ENTRIES,
               "an entry costs at most 30 bytes");

void index_clear(struct inbox_index *index)
{
    free(index->entries);
    free(index->blocks);
    *index = (struct inbox_index){.version = index->version + 1};
}

/* Returns the first place from `low` up to `high` whose serial is at least this. */
static size_t bisect(const struct inbox_index *index, size_t low, size_t high, uint64_t serial)
{
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (index->entries[middle].serial < serial)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static size_t merged_count(const struct inbox_index *index)
{
    return index->count - index->unmerged_count;
}

/* Returns the place of the entry or the hole that has the serial, or else where it belongs. */
static size_t place_of(const struct inbox_index *index, uint64_t serial)
{
    size_t place = bisect(index, 0, merged_count(index), serial);
    if (!index->is_loading ||
        (place < merged_count(index) && index->entries[place].serial == serial))
        return place;
    return bisect(index, merged_count(index), index->count, serial);
}

static bool has_serial_at(const struct inbox_index *index, size_t place, uint64_t serial)
{
    return place < index->count && index->entries[place].serial == serial;
}

const struct index_entry *index_find(const struct inbox_index *index, uint64_t serial)
{
    size_t place = place_of(index, serial);
    if (!has_serial_at(index, place, serial) || index->entries[place].stage == STAGE_GONE)
        return NULL;
    return &index->entries[place];
}

static size_t blocks_for(size_t count)
{
    return (count + BLOCK_ENTRIES - 1) / BLOCK_ENTRIES;
}

static void summarise(struct inbox_index *index, size_t block)
{
    size_t first = block * BLOCK_ENTRIES;
    size_t rest = index->count - first;
    if (!index->is_loading)
        index_block_summarise(&index->blocks[block], index->entries + first,
                              rest < BLOCK_ENTRIES ? rest : BLOCK_ENTRIES);
}

static bool resize(struct inbox_index *index, size_t capacity)
{
    struct index_entry *entries = realloc(index->entries, capacity * sizeof *entries);
    if (!entries)
        return false;
    index->entries = entries;
    struct index_block *blocks = realloc(index->blocks, blocks_for(capacity) * sizeof *blocks);
    if (blocks)
        index->blocks = blocks;
    if (blocks || capacity < index->capacity)
        index->capacity = capacity;
    return blocks != NULL;
}

static void merge(struct inbox_index *index)
{
    if (!index->unmerged_count)
        return;
    struct index_entry unmerged[MOST_UNMERGED];
    size_t end = merged_count(index);
    memcpy(unmerged, index->entries + end, index->unmerged_count * sizeof *unmerged);
    for (size_t left = index->unmerged_count; left > 0; left--) {
        size_t place = bisect(index, 0, end, unmerged[left - 1].serial);
        memmove(index->entries + place + left, index->entries + place,
                (end - place) * sizeof *unmerged);
        index->entries[place + left - 1] = unmerged[left - 1];
        end = place;
    }
    index->unmerged_count = 0;
}

static void close_holes(struct inbox_index *index)
{
    merge(index);
    size_t kept = 0;
    for (size_t place = 0; place < index->count; place++)
        if (index->entries[place].stage != STAGE_GONE)
            index->entries[kept++] = index->entries[place];
    index->count = kept;
    index->hole_count = 0;
    while (index->capacity > BLOCK_ENTRIES && kept < index->capacity / GROWTH_FACTOR * 3 / 4)
        if (!resize(index, index->capacity / GROWTH_FACTOR))
            break;
    for (size_t block = 0; block < blocks_for(kept); block++)
        summarise(index, block);
}

void index_start_loading(struct inbox_index *index)
{
    index_clear(index);
    index->is_loading = true;
}

void index_end_loading(struct inbox_index *index)
{
    index->is_loading = false;
    index->version++;
    close_holes(index);
}

/* `sign` is 1 for an entry that comes, and -1 for one that goes. */
static void count_entry(struct inbox_index *index, const struct index_entry *entry, int sign)
{
    struct index_stats *stats = &index->stats;
    size_t one = (size_t)sign;
    uint64_t size_bytes = (uint64_t)((int64_t)entry->size_bytes * sign);
    if (entry->stage == STAGE_GONE) {
        index->hole_count += one;
        return;
    }
    stats->counts[entry->stage] += one;
    stats->sizes_bytes[entry->stage] += size_bytes;
    stats->size_bytes += size_bytes;
    unsigned sets = index_entry_sets(entry);
    if (sets & SET_BIT(SET_DUE_BY_WALL))
        stats->held_count += one;
    if (sets & (SET_BIT(SET_DUE_BY_WALL) | SET_BIT(SET_DUE_WITH_DEADLINE)))
        stats->clock_count += one;
    if (sets & SET_BIT(SET_UNANSWERED))
        stats->answer_count += one;
}

static bool open_place(struct inbox_index *index, size_t place)
{
    if (index->count == index->capacity &&
        !resize(index, index->capacity ? index->capacity * GROWTH_FACTOR : BLOCK_ENTRIES))
        return false;
    memmove(index->entries + place + 1, index->entries + place,
            (index->count - place) * sizeof *index->entries);
    index->count++;
    if (index->is_loading)
        index->unmerged_count++;
    return true;
}

bool index_put(struct inbox_index *index, const struct index_entry *entry)
{
    if (index->unmerged_count == MOST_UNMERGED)
        merge(index);
    size_t place = place_of(index, entry->serial);
    if (has_serial_at(index, place, entry->serial))
        count_entry(index, &index->entries[place], -1);
    else if (!open_place(index, place))
        return false;
    index->entries[place] = *entry;
    count_entry(index, entry, 1);
    summarise(index, place / BLOCK_ENTRIES);
    index->version++;
    return true;
}

void index_remove(struct inbox_index *index, const struct index_entry *entry)
{
    struct index_entry hole = *entry;
    hole.stage = STAGE_GONE;
    index_put(index, &hole);
    if (index->hole_count > index->count / HOLE_SHARE)
        close_holes(index);
}

/* Searching. While the index loads it has no summaries, so it searches no entries. */

static size_t searchable_below(const struct inbox_index *index, uint64_t serial)
{
    return index->is_loading ? 0 : bisect(index, 0, index->count, serial);
}

const struct index_entry *index_next(const struct inbox_index *index, struct inbox_walk *walk)
{
    unsigned sets = walk->sets ? walk->sets : ~0U;
    size_t end = searchable_below(index, UINT64_MAX);
    for (size_t place = searchable_below(index, walk->next_serial); place < end; place++) {
        if (!(index->blocks[place / BLOCK_ENTRIES].sets & sets)) {
            place |= BLOCK_ENTRIES - 1;
        } else if (index_entry_sets(&index->entries[place]) & sets) {
            walk->next_serial = (uint64_t)index->entries[place].serial + 1;
            return &index->entries[place];
        }
    }
    return NULL;
}

const struct index_entry *index_find_hash(const struct inbox_index *index, uint32_t id_hash,
                                          uint64_t below_serial)
{
    for (size_t place = searchable_below(index, below_serial); place-- > 0;) {
        const struct index_entry *entry = &index->entries[place];
        if (!index_block_may_have(&index->blocks[place / BLOCK_ENTRIES], id_hash))
            place -= place % BLOCK_ENTRIES;
        else if (entry->id_hash == id_hash && entry->stage != STAGE_GONE)
            return entry;
    }
    return NULL;
}

uint64_t index_serial_of_last(const struct inbox_index *index, enum inbox_set set, size_t count)
{
    for (size_t place = searchable_below(index, UINT64_MAX); place-- > 0;) {
        if (!(index->blocks[place / BLOCK_ENTRIES].sets & SET_BIT(set)))
            place -= place % BLOCK_ENTRIES;
        else if (index_entry_sets(&index->entries[place]) & SET_BIT(set) && --count == 0)
            return index->entries[place].serial;
    }
    return 0;
}

/* Returns a time before which nothing in the block is due that the search could find. */
static int64_t first_possible_ms(const struct index_block *block, const struct inbox_search *search)
{
    if (search->skipped_groups && !(block->waiting_groups & ~search->skipped_groups))
        return INT64_MAX;
    return block->first_due_ms[search->set];
}

/* Returns the entry of the block that comes before `best`, or else `best`. */
static const struct index_entry *search_block(const struct inbox_index *index, size_t block,
                                              size_t end, const struct inbox_search *search,
                                              const struct index_entry *best)
{
    size_t first = block * BLOCK_ENTRIES;
    for (size_t place = first; place < first + BLOCK_ENTRIES && place < end; place++) {
        const struct index_entry *entry = &index->entries[place];
        if (!(index_entry_sets(entry) & SET_BIT(search->set)) ||
            search->skipped_groups >> entry->group & 1 ||
            (int64_t)entry->due < search->least_due_ms)
            continue;
        if (!best || entry->due < best->due || (entry->due == best->due && entry < best))
            best = entry;
    }
    return best;
}

const struct index_entry *index_first_due(const struct inbox_index *index,
                                          const struct inbox_search *search)
{
    size_t end = searchable_below(index, search->below_serial ? search->below_serial : UINT64_MAX);
    size_t likeliest = 0;
    int64_t least_ms = INT64_MAX;
    for (size_t block = 0; block < blocks_for(end); block++) {
        if (first_possible_ms(&index->blocks[block], search) < least_ms) {
            least_ms = first_possible_ms(&index->blocks[block], search);
            likeliest = block;
        }
    }
    if (least_ms == INT64_MAX)
        return NULL;
    const struct index_entry *best = search_block(index, likeliest, end, search, NULL);
    if (best && (int64_t)best->due == least_ms)
        return best;

    /* The search has ruled out what is due first there. */
    for (size_t block = 0; block < blocks_for(end); block++)
        if (first_possible_ms(&index->blocks[block], search) <=
            (best ? (int64_t)best->due : INT64_MAX - 1))
            best = search_block(index, block, end, search, best);
    return best;
}

uint32_t index_largest_bytes(const struct inbox_index *index)
{
    uint32_t largest_bytes = 0;
    size_t block_count = blocks_for(searchable_below(index, UINT64_MAX));
    for (size_t block = 0; block < block_count; block++)
        if (index->blocks[block].largest_bytes > largest_bytes)
            largest_bytes = index->blocks[block].largest_bytes;
    return largest_bytes;
}

uint32_t index_hash(struct span id)
{
    return LOW_BITS(binary_crc32(0, id), INDEX_HASH_BITS);
}
