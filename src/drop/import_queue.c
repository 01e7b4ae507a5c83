#include "drop/import_queue.h"

#include <stdlib.h>

void import_entry_rewind(struct import_entry *entry)
{
    entry->reached =
        (struct import_place){.turn = entry->file.turn, .index = entry->file.imported_count};
    entry->taken_count = 0;
}

/* Both queues are in order, so `*place` only moves on from one call to the next. */
static const struct import_entry *find_from(const struct import_queue *queue, size_t *place,
                                            const struct drop_file *file)
{
    for (; *place < queue->count; ++*place) {
        int order = drop_file_compare(&queue->entries[*place].file, file);
        if (order >= 0 && !queue->entries[*place].is_removed)
            return order == 0 ? &queue->entries[*place] : NULL;
    }
    return NULL;
}

static struct import_entry make_entry(const struct drop_file *file,
                                      const struct import_entry *begun)
{
    struct import_entry entry = {.file = *file};
    if (begun && begun->file.imported_count <= file->count)
        entry.file.imported_count = begun->file.imported_count;
    import_entry_rewind(&entry);
    /* In a file that has grown, a search through damage may have passed the new records' place. */
    if (begun &&
        (begun->file.count == file->count || begun->reached.offset <= begun->file.end_offset))
        entry.reached = begun->reached;
    return entry;
}

bool import_queue_fill(struct import_queue *queue, const struct drop_survey *survey,
                       uint64_t *message_count, struct error *error)
{
    struct import_queue filled = {
        .count = drop_survey_file_count(survey),
        .has_more_files = survey->has_more_files,
    };
    if (filled.count) {
        filled.entries = calloc(filled.count, sizeof *filled.entries);
        if (!filled.entries)
            return FAIL_MEMORY(error);
    }
    size_t old_place = queue->first;
    for (size_t i = 0; i < filled.count; i++) {
        const struct drop_file *file = drop_survey_file(survey, i);
        filled.entries[i] = make_entry(file, find_from(queue, &old_place, file));
        *message_count += file->imported_count;
        *message_count -= filled.entries[i].file.imported_count;
    }
    import_queue_free(queue);
    *queue = filled;
    return true;
}

void import_queue_free(struct import_queue *queue)
{
    free(queue->entries);
    *queue = (struct import_queue){0};
}

static bool has_records_left(const struct import_entry *entry)
{
    return entry->reached.index < entry->file.count;
}

struct import_entry *import_queue_next(const struct import_queue *queue, uint64_t *last_turn)
{
    size_t start = queue->first;
    while (start < queue->count && !has_records_left(&queue->entries[start]))
        start++;
    size_t end = start + DROP_MERGE_WIDTH;
    if (end > queue->count && queue->has_more_files)
        return NULL;

    struct import_entry *next = NULL;
    *last_turn = UINT64_MAX;
    for (size_t i = start; i < end && i < queue->count; i++) {
        struct import_entry *entry = &queue->entries[i];
        if (!has_records_left(entry))
            continue;
        if (!next || entry->reached.turn < next->reached.turn) {
            if (next)
                *last_turn = next->reached.turn;
            next = entry;
        } else if (entry->reached.turn < *last_turn) {
            *last_turn = entry->reached.turn;
        }
    }
    return next;
}

void import_queue_advance(struct import_queue *queue)
{
    while (queue->first < queue->count && queue->entries[queue->first].is_removed)
        queue->first++;
}
