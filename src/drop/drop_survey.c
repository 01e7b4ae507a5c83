#include "drop/drop_survey.h"

#include "platform/folder.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
    BLOCK_BYTES = 4096,
    /* What a name takes in its folder, with the room that a file system leaves between names. */
    ENTRY_BYTES = 128,
    /* With each survey naming a fixed share of the files, going through all takes linear time. */
    SURVEYS_OF_A_FOLDER = 32,
    LEAST_FILES_WANTED = 2 * DROP_MERGE_WIDTH,
};

uint64_t drop_used_bytes(uint64_t size_bytes)
{
    return (size_bytes + BLOCK_BYTES - 1) / BLOCK_BYTES * BLOCK_BYTES + ENTRY_BYTES;
}

static void add_size(struct drop_tally *tally, uint64_t size_bytes)
{
    tally->size_bytes += size_bytes;
    tally->used_bytes += drop_used_bytes(size_bytes);
    if (size_bytes > tally->largest_bytes)
        tally->largest_bytes = size_bytes;
}

static size_t place_of_least_new(const struct drop_tally *tally)
{
    size_t found = 0;
    for (size_t i = 1; i < DROP_MERGE_WIDTH; i++)
        if (tally->newest_turns[i] < tally->newest_turns[found])
            found = i;
    return found;
}

void drop_tally_add(struct drop_tally *tally, const struct drop_file *file, uint64_t size_bytes)
{
    add_size(tally, size_bytes);
    tally->finished_bytes += size_bytes;
    if (file->turn + file->turn_span > tally->last_turn)
        tally->last_turn = file->turn + file->turn_span;
    uint64_t *least_new = &tally->newest_turns[place_of_least_new(tally)];
    if (file->turn > *least_new && drop_file_compare(file, &tally->own) != 0)
        *least_new = file->turn;
}

void drop_tally_subtract(struct drop_tally *tally, uint64_t size_bytes)
{
    /* The file may have grown since it was measured. */
    if (size_bytes > tally->finished_bytes || drop_used_bytes(size_bytes) > tally->used_bytes)
        return;
    tally->size_bytes -= size_bytes;
    tally->used_bytes -= drop_used_bytes(size_bytes);
    tally->finished_bytes -= size_bytes;
}

bool drop_tally_own_is_recent(const struct drop_tally *tally)
{
    return tally->own.turn > tally->newest_turns[place_of_least_new(tally)];
}

size_t drop_survey_file_count(const struct drop_survey *survey)
{
    return survey->files.size / sizeof(struct drop_file);
}

const struct drop_file *drop_survey_file(const struct drop_survey *survey, size_t place)
{
    return (const struct drop_file *)(const void *)survey->files.data + place;
}

/* Where a rename is not atomic, as on JFFS2, a power cut can leave both names of a file. The later
 * one then comes last. */
static int compare_names(const void *left, const void *right)
{
    const struct drop_file *left_file = left;
    const struct drop_file *right_file = right;
    int order = drop_file_compare(left_file, right_file);
    return order ? order : strcmp(left_file->name, right_file->name);
}

static void keep_first_files(struct drop_survey *survey)
{
    size_t count = drop_survey_file_count(survey);
    if (count)
        qsort(survey->files.data, count, sizeof(struct drop_file), compare_names);
    if (count > survey->files_wanted) {
        buffer_keep_front(&survey->files, survey->files_wanted * sizeof(struct drop_file));
        survey->has_more_files = true;
    }
}

static void name_if_early(struct drop_survey *survey, const struct drop_file *file)
{
    if (survey->has_more_files &&
        compare_names(file, drop_survey_file(survey, survey->files_wanted - 1)) > 0)
        return;
    buffer_add(&survey->files, (struct span){(const char *)file, sizeof *file});
    if (drop_survey_file_count(survey) == 2 * survey->files_wanted)
        keep_first_files(survey);
}

static void take_entry(struct drop_survey *survey, const char *name)
{
    struct drop_tally *tally = &survey->tally;
    struct disk_facts facts = disk_examine(survey->folder, name);
    struct drop_file file;
    tally->entry_count++;
    if (facts.used_bytes > drop_used_bytes(facts.size_bytes))
        tally->used_bytes += facts.used_bytes + ENTRY_BYTES - drop_used_bytes(facts.size_bytes);
    if (!drop_file_parse(name, &file)) {
        bool is_removed = survey->removes_stale && folder_entry_is_stale(survey->folder, name) &&
                          disk_remove(survey->folder, name);
        if (!is_removed)
            add_size(tally, facts.size_bytes);
        return;
    }

    drop_tally_add(tally, &file, facts.size_bytes);
    if (survey->after && drop_file_compare(&file, survey->after) <= 0)
        return;
    if (facts.owner == survey->user && compare_names(&file, &tally->own) > 0)
        tally->own = file;
    tally->message_count += file.count - file.imported_count;
    name_if_early(survey, &file);
}

static bool start(struct drop_survey *survey, int folder)
{
    /* The share is of the fullest folder that the survey has met. */
    size_t wanted = (size_t)(survey->tally.entry_count / SURVEYS_OF_A_FOLDER);
    if (wanted > survey->files_wanted || !survey->has_more_files)
        survey->files_wanted = wanted > LEAST_FILES_WANTED ? wanted : LEAST_FILES_WANTED;
    survey->tally = (struct drop_tally){0};
    survey->has_more_files = false;
    buffer_clear(&survey->files);
    if (folder < 0)
        return true;
    survey->folder = folder;
    survey->user = disk_owner_of_new_files(folder);
    survey->listing = disk_listing_open(folder);
    return survey->listing != NULL;
}

static bool go_on(struct drop_survey *survey)
{
    for (int count = 0; count < DROP_ENTRIES_IN_A_STEP; count++) {
        const char *name = disk_listing_next(survey->listing);
        if (!name) {
            bool is_whole = errno == 0;
            disk_listing_close(&survey->listing);
            keep_first_files(survey);
            return is_whole;
        }
        take_entry(survey, name);
    }
    return true;
}

bool drop_survey_step(struct drop_survey *survey, int folder, struct error *error)
{
    bool goes_well = survey->listing || start(survey, folder);
    if (goes_well && survey->listing)
        goes_well = go_on(survey);
    if (!goes_well)
        return FAIL_ERRNO(error, ERROR_IO, "cannot read the drop folder");
    if (survey->files.failed) {
        drop_survey_free(survey);
        return FAIL_MEMORY(error);
    }
    return true;
}

bool drop_survey_is_under_way(const struct drop_survey *survey)
{
    return survey->listing != NULL;
}

bool drop_survey_run(struct drop_survey *survey, int folder, struct error *error)
{
    do {
        if (!drop_survey_step(survey, folder, error))
            return false;
    } while (drop_survey_is_under_way(survey));
    return true;
}

void drop_survey_free(struct drop_survey *survey)
{
    disk_listing_close(&survey->listing);
    buffer_free(&survey->files);
}
