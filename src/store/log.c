#include "store/log.h"

#include "platform/disk.h"
#include "platform/random.h"

#include <errno.h>
#include <stdio.h>

enum checkpoint_value {
    CURSOR_INDEX,
    CURSOR_SEGMENT,
    CURSOR_OFFSET,
    END_INDEX,
    END_SEGMENT,
    END_OFFSET,
    END_SERIAL,
    STRUCK_COUNT,
    VALUE_COUNT,
};

struct survey {
    struct log *log;
    uint32_t remove_below;
    struct segment newest;
};

static void survey_file(void *context, const char *name)
{
    struct survey *survey = context;
    struct log *log = survey->log;
    struct segment segment;
    if (!segment_parse_name(name, &segment) ||
        (segment.number < survey->remove_below && disk_remove(log->folder, name)))
        return;
    int64_t size_bytes = disk_size(log->folder, name);
    log->size_bytes += size_bytes > 0 ? (uint64_t)size_bytes : 0;
    if (segment.number < log->oldest_segment)
        log->oldest_segment = segment.number;
    if (segment.number > survey->newest.number)
        survey->newest = segment;
}

/* Removes the segments below a number, and measures the rest. */
static bool survey_folder(struct log *log, uint32_t remove_below, struct segment *newest)
{
    struct survey survey = {log, remove_below, {0}};
    uint64_t known_bytes = log->size_bytes;
    log->size_bytes = 0;
    log->oldest_segment = UINT32_MAX;
    bool listed = disk_list(log->folder, survey_file, &survey);
    if (!listed) {
        log->size_bytes = known_bytes;
        log->oldest_segment = 0;
    }
    if (newest)
        *newest = survey.newest;
    return listed;
}

static void seal(struct log *log)
{
    disk_close(&log->last_file);
    log->last = (struct segment){0};
}

static bool sync_entries(const struct log *log)
{
    return disk_sync_folder(log->folder) && disk_sync_folder(log->parent);
}

/* It may be readable later, so as many numbers stay taken as it can have records that the
 * checkpoint does not know. */
static bool assume_the_most(const struct log *log, const struct segment *newest,
                            struct log_end *end)
{
    if (read_fault_is_elsewhere())
        return false;
    *end = log->synced;
    if (end->position.segment != newest->number)
        end->position = (struct log_position){newest->first_index, newest->number, 0};
    int64_t unknown_bytes =
        disk_size(log->folder, segment_name(newest).text) - end->position.offset;
    uint64_t count =
        unknown_bytes > 0 ? (uint64_t)unknown_bytes / (SEGMENT_RECORD_HEAD_BYTES + 1) : 0;
    end->position.index += count;
    end->position.offset += count ? (uint32_t)unknown_bytes : 0;
    end->serial += count;
    return true;
}

/* Finds where the records of the newest segment end. */
static bool scan(struct log *log, const struct segment *newest, struct log_end *end)
{
    struct segment_search search = {
        .file = disk_open(log->folder, segment_name(newest).text, DISK_READ),
        .segment = *newest,
        .index = newest->first_index,
        .index_limit = UINT64_MAX,
    };
    end->position = (struct log_position){newest->first_index, newest->number, 0};
    struct buffer payload = {0};
    enum segment_result result = SEGMENT_FAILED;
    while (search.file >= 0 && (result = segment_read(&search, &payload)) == SEGMENT_FOUND) {
        search.offset += (uint32_t)(SEGMENT_RECORD_HEAD_BYTES + payload.size);
        end->position = (struct log_position){++search.index, newest->number, search.offset};
        if (search.serial > end->serial)
            end->serial = search.serial;
    }
    bool is_known = result == SEGMENT_EXHAUSTED || assume_the_most(log, newest, end);
    if (result == SEGMENT_EXHAUSTED) {
        log->torn_bytes = (uint64_t)disk_size(search.file, "") - end->position.offset;
        /* After a crash these may be in the page cache alone, and they are about to be sent. */
        bool is_durable = end->position.index <= log->synced.position.index ||
                          (disk_sync(search.file) && sync_entries(log));
        if (!is_durable)
            log->doubtful_below = end->position.index;
        else if (!log->torn_bytes)
            log->last = *newest;
    }
    buffer_free(&payload);
    disk_close(&search.file);
    return is_known;
}

static bool recover(struct log *log)
{
    uint64_t values[VALUE_COUNT] = {0};
    checkpoint_load(&log->checkpoint, log->folder, values, VALUE_COUNT);
    log->cursor = (struct log_position){values[CURSOR_INDEX], (uint32_t)values[CURSOR_SEGMENT],
                                        (uint32_t)values[CURSOR_OFFSET]};
    log->synced = (struct log_end){
        {values[END_INDEX], (uint32_t)values[END_SEGMENT], (uint32_t)values[END_OFFSET]},
        values[END_SERIAL]};
    log->tombstone_count = values[STRUCK_COUNT];

    struct segment newest;
    struct segment oldest[2];
    if (!survey_folder(log, 0, &newest))
        return false;
    if (!log->checkpoint.generation) {
        if (!segment_find(log->folder, 0, oldest))
            return false;
        log->cursor = (struct log_position){oldest[0].first_index, oldest[0].number, 0};
    }

    if (newest.number && newest.number >= log->synced.position.segment &&
        newest.number >= log->cursor.segment) {
        struct log_end found = log->synced;
        if (!scan(log, &newest, &found))
            return false;
        /* The checkpoint knows of records that the file has lost. Their numbers stay taken. */
        if (found.position.index < log->synced.position.index) {
            found.position.index = log->synced.position.index;
            seal(log);
        }
        log->synced = found;
    }
    if (log->cursor.index > log->synced.position.index)
        log->cursor.index = log->synced.position.index;
    log->written = log->synced;
    log->unsaved = log->oldest_segment < log->cursor.segment;
    return true;
}

struct log log_empty(void)
{
    return (struct log){.folder = -1, .last_file = -1};
}

static void reset(struct log *log, int parent, const char *name)
{
    struct log empty = {.parent = parent,
                        .folder = -1,
                        .last_file = -1,
                        .checkpoint = {.name = "cursor"},
                        .oldest_segment = UINT32_MAX};
    snprintf(empty.name, sizeof empty.name, "%s", name);
    *log = empty;
}

bool log_open(struct log *log, int parent, const char *name, struct error *error)
{
    reset(log, parent, name);
    log->folder = disk_open_folder(parent, log->name);
    if (log->folder < 0 ? errno == ENOENT : recover(log))
        return true;
    int cause = errno;
    log_close(log);
    reset(log, parent, log->name);
    errno = log->open_errno = cause;
    error_set_errno(error, ERROR_IO, "cannot read %s", log->name);
    errno = cause;
    return !read_fault_is_elsewhere();
}

bool log_reopen(struct log *log, struct error *error)
{
    if (log->open_errno)
        log_open(log, log->parent, log->name, error);
    return !log->open_errno;
}

void log_close(struct log *log)
{
    disk_close(&log->last_file);
    disk_close(&log->folder);
}

uint64_t log_count(const struct log *log)
{
    return log->synced.position.index - log->cursor.index - log->tombstone_count;
}

struct log_position log_start(const struct log *log)
{
    return log->cursor;
}

struct log_position log_end(const struct log *log)
{
    return log->synced.position;
}

struct log_position log_written_end(const struct log *log)
{
    return log->written.position;
}

uint64_t log_last_serial(const struct log *log)
{
    return log->written.serial;
}

static bool store_checkpoint(struct log *log, struct log_position cursor)
{
    const uint64_t values[VALUE_COUNT] = {
        [CURSOR_INDEX] = cursor.index,
        [CURSOR_SEGMENT] = cursor.segment,
        [CURSOR_OFFSET] = cursor.offset,
        [END_INDEX] = log->synced.position.index,
        [END_SEGMENT] = log->synced.position.segment,
        [END_OFFSET] = log->synced.position.offset,
        [END_SERIAL] = log->synced.serial,
        [STRUCK_COUNT] = log->tombstone_count,
    };
    return checkpoint_store(&log->checkpoint, log->folder, values, VALUE_COUNT);
}

/* A sync that has failed cannot be tried again: Linux may have marked the pages clean. The records
 * go, and their numbers start a new segment, which overrules whatever is left of them here. */
static bool sync_batch(struct log *log)
{
    if (log->written.position.index == log->synced.position.index)
        return true;
    if (disk_sync(log->last_file) && (log->entries_are_durable || sync_entries(log))) {
        log->entries_are_durable = true;
        log->synced = log->written;
        log->unsaved = true;
        return true;
    }
    log->batch_errno = errno;
    log->written = log->synced;
    if (disk_truncate(log->last_file, log->synced.position.offset))
        disk_sync(log->last_file);
    seal(log);
    survey_folder(log, 0, NULL);
    errno = log->batch_errno;
    return false;
}

static bool start_segment(struct log *log)
{
    if (!sync_batch(log))
        return false;
    seal(log);
    /* Opened afresh, in case somebody has removed it. */
    int folder =
        disk_make_folder(log->parent, log->name) ? disk_open_folder(log->parent, log->name) : -1;
    if (folder < 0)
        return false;
    disk_close(&log->folder);
    log->folder = folder;
    /* Opening reads only the newest segment, so what it needs of the others is stored now. */
    if (!store_checkpoint(log, log->cursor))
        return false;

    struct log_position *end = &log->synced.position;
    struct segment segment = {.number = end->segment + 1, .first_index = end->index};
    random_fill(&segment.salt, sizeof segment.salt);
    struct segment_name name = segment_name(&segment);
    log->last_file = disk_open(log->folder, name.text, DISK_WRITE);
    if (log->last_file < 0)
        return false;
    log->last = segment;
    log->entries_are_durable = false;
    *end = (struct log_position){end->index, segment.number, 0};
    log->written = log->synced;
    if (segment.number < log->oldest_segment)
        log->oldest_segment = segment.number;
    return true;
}

static bool open_last(struct log *log, uint32_t segment_bytes)
{
    if (!log->last.number || log->written.position.offset >= segment_bytes)
        return start_segment(log);
    if (log->last_file < 0) {
        struct segment_name name = segment_name(&log->last);
        log->last_file = disk_open(log->folder, name.text, DISK_WRITE);
    }
    return log->last_file >= 0;
}

bool log_append(struct log *log, uint64_t serial, struct span head, struct span body,
                uint32_t segment_bytes, struct error *error)
{
    struct log_position *end = &log->written.position;
    if (!log_reopen(log, error))
        return false;
    if (!open_last(log, segment_bytes))
        return FAIL_ERRNO(error, ERROR_IO, "cannot write to %s", log->name);
    if (!segment_write(log->last_file, &log->last, end->offset, end->index, serial, head, body)) {
        error_set_errno(error, ERROR_IO, "cannot write to %s", log->name);
        if (!disk_truncate(log->last_file, end->offset))
            survey_folder(log, 0, NULL);
        return false;
    }
    uint32_t size_bytes = (uint32_t)(SEGMENT_RECORD_HEAD_BYTES + head.size + body.size);
    log->size_bytes += size_bytes;
    end->offset += size_bytes;
    end->index++;
    if (serial > log->written.serial)
        log->written.serial = serial;
    return true;
}

bool log_commit(struct log *log, struct error *error)
{
    sync_batch(log);
    errno = log->batch_errno;
    log->batch_errno = 0;
    return !errno || FAIL_ERRNO(error, ERROR_IO, "cannot sync %s", log->name);
}

void log_release(struct log *log, struct log_position position, bool may_have_tombstones)
{
    if (position.index <= log->cursor.index)
        return;
    uint64_t count = position.index - log->cursor.index;
    if (may_have_tombstones)
        log->tombstone_count -= count < log->tombstone_count ? count : log->tombstone_count;
    log->cursor = position;
    log->unsaved = true;
    /* A power cut in log_cut() leaves records that it has counted. */
    if (log->tombstone_count > log->synced.position.index - position.index)
        log->tombstone_count = log->synced.position.index - position.index;
}

bool log_fetch(const struct log *log, struct log_position place, struct segment_search *found,
               struct buffer *payload)
{
    struct segment segments[2];
    if (!segment_find(log->folder, place.segment, segments))
        return false;
    struct segment_name name = segment_name(segments);
    *found = (struct segment_search){
        .file = disk_open(log->folder, name.text, DISK_READ),
        .segment = segments[0],
        .offset = place.offset,
        .index_limit = UINT64_MAX,
    };
    enum segment_result result = found->file >= 0 ? segment_read(found, payload) : SEGMENT_FAILED;
    disk_close(&found->file);
    if (result != SEGMENT_FAILED)
        errno = EBADMSG;
    return result == SEGMENT_FOUND && found->segment.number == place.segment &&
           found->offset == place.offset;
}

bool log_tombstone(struct log *log, struct log_position place, struct error *error)
{
    struct buffer payload = {0};
    struct segment_search found;
    /* First, so that the record's numbers stay taken if a power cut garbles it. */
    bool struck = store_checkpoint(log, log->cursor) && log_fetch(log, place, &found, &payload) &&
                  segment_tombstone(log->folder, segment_name(&found.segment).text, &found);
    buffer_free(&payload);
    if (!struck)
        return FAIL_ERRNO(error, ERROR_IO, "cannot write to %s", log->name);
    log->tombstone_count++;
    log->unsaved = true;
    return true;
}

/* Finds the oldest segment that has records, and the one after it. */
static bool find_oldest(const struct log *log, struct segment found[2])
{
    found[0].number = log->cursor.segment - 1;
    do {
        if (!segment_find(log->folder, found[0].number + 1, found))
            return false;
    } while (found[1].number && found[1].first_index <= log->cursor.index);
    return true;
}

uint32_t log_oldest_segment(const struct log *log)
{
    struct segment found[2];
    return log->folder >= 0 && find_oldest(log, found) ? found[0].number : 0;
}

uint64_t log_drop_oldest(struct log *log, uint64_t tombstone_count)
{
    uint64_t first = log->cursor.index;
    struct segment found[2];
    sync_batch(log);
    if (!find_oldest(log, found))
        return 0;
    log->tombstone_count -= tombstone_count;
    log_release(log,
                found[1].number ? (struct log_position){found[1].first_index, found[1].number, 0}
                                : log->synced.position,
                false);
    return log->cursor.index - first;
}

bool log_cut(struct log *log, struct log_position position)
{
    uint64_t known_count = log->tombstone_count;
    log->tombstone_count = log->synced.position.index - position.index;
    if (!store_checkpoint(log, log->cursor)) {
        log->tombstone_count = known_count;
        return false;
    }
    seal(log);
    struct segment found[2];
    for (uint32_t number = position.segment;
         segment_find(log->folder, number, found) && found[0].number;
         number = found[0].number + 1) {
        struct segment_name name = segment_name(found);
        int file = found[0].number == position.segment
                       ? disk_open(log->folder, name.text, DISK_AMEND)
                       : -1;
        if (file >= 0)
            disk_truncate(file, position.offset);
        else if (found[0].number > position.segment)
            disk_remove(log->folder, name.text);
        disk_close(&file);
    }
    survey_folder(log, 0, NULL);
    return true;
}

bool log_save(struct log *log, uint32_t spent_bytes, struct error *error)
{
    if (log->folder < 0)
        return true;
    const struct log_position end = log->written.position;
    struct log_position cursor = log->cursor;
    if (cursor.index == end.index) {
        bool spent = !log->last.number || end.offset >= spent_bytes;
        cursor = spent ? (struct log_position){end.index, end.segment + 1, 0} : end;
    }
    if (!log->unsaved && log->oldest_segment >= cursor.segment)
        return true;

    /* A checkpoint that fails may reach the disk all the same, and pass over this segment. */
    if (cursor.segment > end.segment)
        seal(log);

    /* Before segments go, both checkpoints are stored, so that either can stand alone.
     * If this fails, released segments go all the same, since that may be what frees the disk.
     * The last one stays, as the only place that has the numbering. */
    bool frees_segments = log->oldest_segment < cursor.segment;
    bool stored =
        (store_checkpoint(log, cursor) && (!frees_segments || store_checkpoint(log, cursor))) ||
        FAIL_ERRNO(error, ERROR_IO, "cannot save the cursor of %s", log->name);
    if (stored) {
        log->cursor = cursor;
        log->unsaved = false;
    }
    uint32_t needed = log->cursor.segment;
    if (log->oldest_segment < needed)
        survey_folder(log, needed, NULL);
    return stored;
}
