#include "inbox/index_block.h"

static unsigned sets_of_stage(const struct index_entry *entry)
{
    switch ((enum stage)entry->stage) {
    case STAGE_WAITING:
        return SET_BIT(entry->timing) | (entry->attempts ? SET_BIT(SET_RETRYING) : 0);
    case STAGE_RUNNING:
    case STAGE_RUNNING_CANCELLED:
        return SET_BIT(SET_RUNNING);
    case STAGE_ENDED:
        return SET_BIT(SET_UNANSWERED);
    case STAGE_HANDLED:
        return SET_BIT(SET_HANDLED);
    case STAGE_FAILED:
        return SET_BIT(SET_FAILED);
    default:
        return entry->owes_receipt ? 0 : SET_BIT(SET_NOTICES);
    }
}

unsigned index_entry_sets(const struct index_entry *entry)
{
    if (entry->stage == STAGE_GONE)
        return 0;
    unsigned sets = sets_of_stage(entry);
    if (entry->owes_receipt)
        sets |= SET_BIT(SET_UNANSWERED);
    if (entry->stage != STAGE_NOTICE)
        sets |= SET_BIT(SET_COMMANDS);
    return sets;
}

static void add_to_filter(struct index_block *block, uint32_t number)
{
    uint32_t bit = number % BLOCK_FILTER_BITS;
    block->id_filter[bit / 8] |= (uint8_t)(1U << bit % 8);
}

static bool is_in_filter(const struct index_block *block, uint32_t number)
{
    uint32_t bit = number % BLOCK_FILTER_BITS;
    return block->id_filter[bit / 8] >> bit % 8 & 1;
}

static void add_entry(struct index_block *block, const struct index_entry *entry)
{
    unsigned sets = index_entry_sets(entry);
    block->sets |= sets;
    for (unsigned set = 0; set < TIMED_SET_COUNT; set++)
        if (sets & SET_BIT(set) && (int64_t)entry->due < block->first_due_ms[set])
            block->first_due_ms[set] = (int64_t)entry->due;
    if (entry->stage == STAGE_WAITING)
        block->waiting_groups |= 1U << entry->group;
    if (entry->size_bytes > block->largest_bytes)
        block->largest_bytes = entry->size_bytes;
    add_to_filter(block, entry->id_hash);
    add_to_filter(block, (uint32_t)entry->id_hash / BLOCK_FILTER_BITS);
}

void index_block_summarise(struct index_block *block, const struct index_entry *entries,
                           size_t count)
{
    *block = (struct index_block){0};
    for (unsigned set = 0; set < TIMED_SET_COUNT; set++)
        block->first_due_ms[set] = INT64_MAX;
    for (size_t i = 0; i < count; i++)
        if (entries[i].stage != STAGE_GONE)
            add_entry(block, &entries[i]);
}

bool index_block_may_have(const struct index_block *block, uint32_t id_hash)
{
    return is_in_filter(block, id_hash) && is_in_filter(block, id_hash / BLOCK_FILTER_BITS);
}
