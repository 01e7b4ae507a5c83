#include "drop/drop_browse.h"

#include "drop/drop_record.h"
#include "drop/drop_survey.h"

#include <errno.h>

struct walk {
    int folder;
    const struct spool_settings *settings;
    /* It is called for each record that is not a tombstone, unless it is NULL. */
    bool (*take)(struct walk *walk, struct message *message, struct error *error);
    struct drop_counts counts;

    /* Where the walk is. */
    struct drop_file file;
    struct segment_search search;
    int amended; /* the same file, or -1 unless it has been written to */

    /* For the different kinds of `take`. */
    drop_visitor *visit;
    void *context;
    struct span id;
    uint64_t match_count;
};

static bool fail_to_write(struct error *error)
{
    return FAIL_ERRNO(error, ERROR_IO, "cannot write to the drop folder");
}

static bool walk_records(struct walk *walk, struct error *error)
{
    struct buffer record = {0};
    bool goes_on = true;
    while (goes_on) {
        enum drop_record_result result = drop_record_read(&walk->search, &record);
        if (result == DROP_RECORD_NOT_YET)
            continue;
        if (result != DROP_RECORD_FOUND)
            break;
        struct message message;
        if (walk->search.is_tombstone) {
            walk->counts.cancelled_count++;
            walk->counts.waiting_count--;
        } else if (walk->take &&
                   drop_record_decode(buffer_span(&record), &walk->search, &message)) {
            goes_on = walk->take(walk, &message, error);
        }
        segment_pass_record(&walk->search, record.size);
    }
    buffer_free(&record);
    return goes_on;
}

/* `fd` is -1 for a file that cannot be opened. */
static bool walk_file(struct walk *walk, int fd, struct error *error)
{
    walk->counts.waiting_count += walk->file.count - walk->file.imported_count;
    if (fd < 0)
        return true;
    walk->counts.size_bytes += disk_examine(fd, "").size_bytes;
    walk->search = drop_record_search(&walk->file, fd, walk->settings);
    walk->amended = -1;
    bool is_done = walk_records(walk, error);
    if (is_done && walk->amended >= 0 && !disk_sync(walk->amended))
        is_done = fail_to_write(error);
    disk_close(&walk->amended);
    return is_done;
}

/* Goes through the files that the survey has named, and tells whether another survey is needed. */
static bool walk_survey(struct walk *walk, struct drop_survey *survey, bool *has_more,
                        struct error *error)
{
    *has_more = survey->has_more_files;
    for (size_t place = 0; place < drop_survey_file_count(survey); place++) {
        int fd = disk_open(walk->folder, drop_survey_file(survey, place)->name, DISK_READ_FOREIGN);
        /* A sender may have added to the file, which then has a new name. */
        if (fd < 0 && errno == ENOENT) {
            *has_more = true;
            return true;
        }
        walk->file = *drop_survey_file(survey, place);
        survey->after = &walk->file;
        bool is_done = walk_file(walk, fd, error);
        disk_close(&fd);
        if (!is_done)
            return false;
    }
    return true;
}

static bool walk_folder(struct walk *walk, struct error *error)
{
    struct drop_survey survey = {0};
    bool is_done = true;
    for (bool has_more = true; is_done && has_more;)
        is_done = drop_survey_run(&survey, walk->folder, error) &&
                  walk_survey(walk, &survey, &has_more, error);
    drop_survey_free(&survey);
    return is_done;
}

static bool show_to_visitor(struct walk *walk, struct message *message, struct error *error)
{
    return walk->visit(walk->context, message, error);
}

bool drop_list(int folder, const struct spool_settings *settings, drop_visitor *visit,
               void *context, struct error *error)
{
    struct walk walk = {
        .folder = folder,
        .settings = settings,
        .take = show_to_visitor,
        .visit = visit,
        .context = context,
    };
    return walk_folder(&walk, error);
}

bool drop_count(int folder, const struct spool_settings *settings, struct drop_counts *counts,
                struct error *error)
{
    struct walk walk = {.folder = folder, .settings = settings};
    bool is_done = walk_folder(&walk, error);
    *counts = walk.counts;
    return is_done;
}

static bool cancel_if_wanted(struct walk *walk, struct message *message, struct error *error)
{
    if (!span_equals(message->id, walk->id))
        return true;
    if (walk->amended < 0)
        walk->amended = disk_open(walk->folder, walk->file.name, DISK_AMEND);
    if (walk->amended < 0 || !segment_tombstone(walk->amended, &walk->search))
        return fail_to_write(error);
    walk->match_count++;
    return true;
}

bool drop_cancel(int folder, const struct spool_settings *settings, struct span id, uint64_t *count,
                 struct error *error)
{
    struct walk walk = {.folder = folder, .settings = settings, .take = cancel_if_wanted, .id = id};
    /* No file is renamed while this has the lock, nor while a stuck sender has it. */
    bool has_lock = folder >= 0 && disk_lock(folder, DROP_LOCK_PATIENCE_MS);
    bool is_done = walk_folder(&walk, error);
    if (has_lock)
        disk_unlock(folder);
    *count = walk.match_count;
    return is_done;
}
