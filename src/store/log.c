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
    END_SERIAL,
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

/* Finds where the records of the newest segment end. */
static bool scan(struct log *log, const struct segment *newest, struct log_end *end)
{
    struct segment_name name = segment_name(newest);
    struct segment_search search = {
        .file = disk_open(log->folder, name.text, DISK_READ),
        .segment = *newest,
        .index = newest->first_index,
        .index_limit = UINT64_MAX,
        .skip_unreadable = true,
    };
    end->position = (struct log_position){newest->first_index, newest->number, 0};
    if (search.file < 0)
        return errno == EIO || errno == ELOOP;

    struct buffer payload = {0};
    enum segment_result result;
    while ((result = segment_read(&search, &payload)) == SEGMENT_FOUND) {
        search.offset += (uint32_t)(SEGMENT_RECORD_HEAD_BYTES + payload.size);
        end->position = (struct log_position){++search.index, newest->number, search.offset};
        if (search.serial > end->serial)
            end->serial = search.serial;
    }
    buffer_free(&payload);
    log->torn_bytes = (uint64_t)disk_size(search.file, "") - end->position.offset;

    /* After a crash these records may be in the page cache alone, and they are about to be sent. */
    bool whole = !log->torn_bytes;
    if (end->position.index > log->synced.position.index)
        whole = disk_sync(search.file) && sync_entries(log) && whole;
    if (whole)
        log->last = *newest;
    disk_close(&search.file);
    return result == SEGMENT_EXHAUSTED;
}

static bool recover(struct log *log)
{
    uint64_t values[VALUE_COUNT] = {0};
    checkpoint_load(&log->checkpoint, log->folder, values, VALUE_COUNT);
    log->cursor = (struct log_position){values[CURSOR_INDEX], (uint32_t)values[CURSOR_SEGMENT],
                                        (uint32_t)values[CURSOR_OFFSET]};
    log->synced =
        (struct log_end){{values[END_INDEX], (uint32_t)values[END_SEGMENT], 0}, values[END_SERIAL]};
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

bool log_open(struct log *log, int parent, const char *name, struct error *error)
{
    *log = (struct log){
        .parent = parent,
        .folder = disk_open_folder(parent, name),
        .last_file = -1,
        .checkpoint = {.name = "cursor"},
        .oldest_segment = UINT32_MAX,
    };
    snprintf(log->name, sizeof log->name, "%s", name);
    return (log->folder < 0 ? errno == ENOENT : recover(log)) ||
           FAIL_ERRNO(error, EX_IOERR, "cannot read %s", name);
}

void log_close(struct log *log)
{
    disk_close(&log->last_file);
    disk_close(&log->folder);
}

uint64_t log_count(const struct log *log)
{
    return log->synced.position.index - log->cursor.index;
}

static bool store_checkpoint(struct log *log, struct log_position cursor)
{
    const uint64_t values[VALUE_COUNT] = {
        [CURSOR_INDEX] = cursor.index,
        [CURSOR_SEGMENT] = cursor.segment,
        [CURSOR_OFFSET] = cursor.offset,
        [END_INDEX] = log->synced.position.index,
        [END_SEGMENT] = log->synced.position.segment,
        [END_SERIAL] = log->synced.serial,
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
    if (!open_last(log, segment_bytes))
        return FAIL_ERRNO(error, EX_IOERR, "cannot write to %s", log->name);
    if (!segment_write(log->last_file, &log->last, end->offset, end->index, serial, head, body)) {
        error_set_errno(error, EX_IOERR, "cannot write to %s", log->name);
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
    return !errno || FAIL_ERRNO(error, EX_IOERR, "cannot sync %s", log->name);
}

void log_release(struct log *log, struct log_position position)
{
    if (position.index > log->cursor.index) {
        log->cursor = position;
        log->unsaved = true;
    }
}

uint64_t log_shed(struct log *log)
{
    uint64_t first = log->cursor.index;
    struct segment found[2] = {{.number = log->cursor.segment - 1}};
    sync_batch(log);
    do {
        if (!segment_find(log->folder, found[0].number + 1, found))
            return 0;
        log_release(log, found[1].number
                             ? (struct log_position){found[1].first_index, found[1].number, 0}
                             : log->synced.position);
    } while (found[1].number && log->cursor.index == first);
    return log->cursor.index - first;
}

bool log_save(struct log *log, uint32_t spent_bytes, struct error *error)
{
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
        FAIL_ERRNO(error, EX_IOERR, "cannot save the cursor of %s", log->name);
    if (stored) {
        log->cursor = cursor;
        log->unsaved = false;
    }
    uint32_t needed = log->cursor.segment;
    if (log->oldest_segment < needed)
        survey_folder(log, needed, NULL);
    return stored;
}
