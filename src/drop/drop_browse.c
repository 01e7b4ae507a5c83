#include "drop/drop_browse.h"

#include "platform/disk.h"

struct found_record {
    const struct drop_name *file_name;
    const struct segment_search *search;
    struct message message;
};

struct walk {
    int folder;
    const struct spool_settings *settings;
    bool (*take)(struct walk *walk, struct found_record *found, struct error *error);

    /* For the different kinds of `take`. */
    drop_visitor *visit;
    void *context;
    struct span id;
    uint64_t count;
};

static bool walk_file(struct walk *walk, const struct drop_name *name, struct error *error)
{
    int file = disk_open(walk->folder, name->text, DISK_READ_FOREIGN);
    if (file < 0)
        return true;
    struct segment_search search = drop_search(name, file);
    search.size_limit = (uint64_t)walk->settings->max_size_bytes;
    struct buffer record = {0};
    bool goes_on = true;
    while (goes_on && segment_read(&search, &record) == SEGMENT_FOUND) {
        struct found_record found = {.file_name = name, .search = &search};
        if (drop_decode(buffer_span(&record), search.serial, &found.message))
            goes_on = walk->take(walk, &found, error);
        segment_pass_record(&search, record.size);
    }
    buffer_free(&record);
    disk_close(&file);
    return goes_on;
}

static bool walk_folder(struct walk *walk, struct error *error)
{
    struct drop_survey survey;
    struct drop_name last = {.text = ""};
    do {
        if (!drop_survey(walk->folder, last.text, &survey, error))
            return false;
        for (size_t i = 0; i < survey.name_count; i++) {
            last = survey.names[i];
            if (!walk_file(walk, &last, error))
                return false;
        }
    } while (survey.name_count == DROP_NAMES_AT_ONCE);
    return true;
}

static bool visit_if_waiting(struct walk *walk, struct found_record *found, struct error *error)
{
    if (found->search->is_tombstone)
        return true;
    return walk->visit(walk->context, &found->message, error);
}

bool drop_list(int folder, const struct spool_settings *settings, drop_visitor *visit,
               void *context, struct error *error)
{
    struct walk walk = {
        .folder = folder,
        .settings = settings,
        .take = visit_if_waiting,
        .visit = visit,
        .context = context,
    };
    return walk_folder(&walk, error);
}

static bool count_if_cancelled(struct walk *walk, struct found_record *found, struct error *error)
{
    (void)error;
    if (found->search->is_tombstone)
        walk->count++;
    return true;
}

bool drop_count_cancelled(int folder, const struct spool_settings *settings, uint64_t *count,
                          struct error *error)
{
    struct walk walk = {.folder = folder, .settings = settings, .take = count_if_cancelled};
    bool is_done = walk_folder(&walk, error);
    *count = walk.count;
    return is_done;
}

static bool cancel_if_wanted(struct walk *walk, struct found_record *found, struct error *error)
{
    if (found->search->is_tombstone || !span_equals(found->message.id, walk->id))
        return true;
    int file = disk_open(walk->folder, found->file_name->text, DISK_AMEND);
    bool is_written = file >= 0 && segment_tombstone(file, found->search) && disk_sync(file);
    disk_close(&file);
    if (!is_written)
        return FAIL_ERRNO(error, ERROR_IO, "cannot write to the drop folder");
    walk->count++;
    return true;
}

bool drop_cancel(int folder, const struct spool_settings *settings, struct span id, uint64_t *count,
                 struct error *error)
{
    struct walk walk = {.folder = folder, .settings = settings, .take = cancel_if_wanted, .id = id};
    bool is_done = walk_folder(&walk, error);
    *count = walk.count;
    return is_done;
}
