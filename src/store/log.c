#include "store/log.h"

#include "platform/disk.h"
#include "platform/random.h"
#include "store/zeros.h"

#include <errno.h>
#include <stdio.h>

/* The place of each value in the checkpoint. These numbers are part of the format on flash. */
enum checkpoint_value {
    CURSOR_INDEX = 0,
    CURSOR_SEGMENT = 1,
    CURSOR_OFFSET = 2,
    END_INDEX = 3,
    END_SEGMENT = 4,
    END_OFFSET = 5,
    END_SERIAL = 6,
    TOMBSTONE_COUNT = 7,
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
    if (!segment_parse_name(name, &segment))
        return;
    if (segment.number < survey->remove_below && disk_remove(log->folder, name))
        return;
    int64_t size_bytes = disk_size(log->folder, name);
    if (size_bytes > 0)
        log->size_bytes += (uint64_t)size_bytes;
    if (segment.number < log->oldest_segment)
        log->oldest_segment = segment.number;
    if (segment.number > survey->newest.number)
        survey->newest = segment;
}

/* Removes the segments below a number, and measures the rest. */
static bool survey_folder(struct log *log, uint32_t remove_below, struct segment *newest)
{
    struct survey survey = {.log = log, .remove_below = remove_below};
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

/* After this, the next record starts a new segment. */
static void close_last_segment(struct log *log)
{
    disk_close(&log->last_file);
    log->last = (struct segment){0};
    log->zeros_end = 0;
}

/* Returns how many zeros follow the last record. */
static uint32_t zeros_left(const struct log *log)
{
    uint32_t end = log->written.position.offset;
    return TARRY_WITH_PREALLOCATION && log->zeros_end > end ? log->zeros_end - end : 0;
}

static struct log_position start_of(const struct segment *segment)
{
    return (struct log_position){.index = segment->first_index, .segment = segment->number};
}

/* Makes durable the directory entries that lead to the segments. */
static bool sync_entries(const struct log *log)
{
    if (!disk_sync_folder(log->folder))
        return false;
    return disk_sync_folder(log->parent);
}

static bool sync_segment(const struct log *log, int file, bool entries_are_durable)
{
    if (!disk_sync(file))
        return false;
    if (entries_are_durable)
        return true;
    return sync_entries(log);
}

/* The newest segment cannot be read now, but may be readable later. So that no index is used twice,
 * this assumes that the part which the checkpoint does not cover is full of the smallest possible
 * records. */
static bool assume_segment_is_full(const struct log *log, const struct segment *newest,
                                   struct log_end *end)
{
    if (read_fault_is_elsewhere())
        return false;
    *end = log->synced;
    if (end->position.segment != newest->number)
        end->position = start_of(newest);
    int64_t unknown_bytes =
        disk_size(log->folder, segment_name(newest).text) - end->position.offset;
    uint64_t count =
        unknown_bytes > 0 ? (uint64_t)unknown_bytes / (SEGMENT_RECORD_HEAD_BYTES + 1) : 0;
    end->position.index += count;
    if (count)
        end->position.offset += (uint32_t)unknown_bytes;
    end->serial += count;
    return true;
}

/* Moves `end` past every intact record of an open segment. Returns false after a read error. */
static bool find_end(int file, const struct segment *segment, struct log_end *end)
{
    struct segment_search search = {
        .file = file,
        .segment = *segment,
        .index = segment->first_index,
        .index_limit = UINT64_MAX,
        .offset_limit = LOG_MAX_SEGMENT_BYTES,
    };
    end->position = start_of(segment);
    struct buffer payload = {0};
    enum segment_result result;
    while ((result = segment_read(&search, &payload)) == SEGMENT_FOUND) {
        segment_pass_record(&search, payload.size);
        end->position.index = search.index;
        end->position.offset = search.offset;
        if (search.serial > end->serial)
            end->serial = search.serial;
    }
    buffer_free(&payload);
    return result == SEGMENT_EXHAUSTED;
}

/* Finds where the records of the newest segment end, and whether more can be appended to it. */
static bool scan(struct log *log, const struct segment *newest, struct log_end *end)
{
    int file = disk_open(log->folder, segment_name(newest).text, DISK_READ);
    if (file < 0 || !find_end(file, newest, end)) {
        disk_close(&file);
        return assume_segment_is_full(log, newest, end);
    }
    uint64_t file_bytes = (uint64_t)disk_size(file, "");
    bool ends_in_zeros = file_bytes > end->position.offset && file_bytes <= LOG_MAX_SEGMENT_BYTES &&
                         zeros_are_at(file, end->position.offset, (uint32_t)file_bytes);
    log->torn_bytes = ends_in_zeros ? 0 : file_bytes - end->position.offset;
    /* After a crash, new records may be in the page cache alone, and they are about to be sent. */
    bool has_new_records = end->position.index > log->synced.position.index;
    if (has_new_records && !sync_segment(log, file, false)) {
        log->doubtful_below = end->position.index;
    } else if (!log->torn_bytes && (TARRY_WITH_PREALLOCATION || !ends_in_zeros)) {
        log->last = *newest;
        log->zeros_end = ends_in_zeros ? (uint32_t)file_bytes : 0;
    }
    disk_close(&file);
    return true;
}

static void load_checkpoint(struct log *log)
{
    uint64_t values[VALUE_COUNT] = {0};
    checkpoint_load(&log->checkpoint, log->folder, values, VALUE_COUNT);
    log->cursor.index = values[CURSOR_INDEX];
    log->cursor.segment = (uint32_t)values[CURSOR_SEGMENT];
    log->cursor.offset = (uint32_t)values[CURSOR_OFFSET];
    log->synced.position.index = values[END_INDEX];
    log->synced.position.segment = (uint32_t)values[END_SEGMENT];
    log->synced.position.offset = (uint32_t)values[END_OFFSET];
    log->synced.serial = values[END_SERIAL];
    log->tombstone_count = values[TOMBSTONE_COUNT];
}

static bool recover(struct log *log)
{
    load_checkpoint(log);

    struct segment newest;
    struct segment oldest[2];
    if (!survey_folder(log, 0, &newest))
        return false;
    if (!log->checkpoint.generation) {
        if (!segment_find(log->folder, 0, oldest))
            return false;
        log->cursor = start_of(&oldest[0]);
    }

    if (newest.number && newest.number >= log->synced.position.segment &&
        newest.number >= log->cursor.segment) {
        struct log_end found = log->synced;
        if (!scan(log, &newest, &found))
            return false;
        /* The checkpoint knows of records that the file has lost. Their numbers stay taken. */
        if (found.position.index < log->synced.position.index) {
            found.position.index = log->synced.position.index;
            close_last_segment(log);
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
    if (log->folder < 0 && errno == ENOENT)
        return true;
    if (log->folder >= 0 && recover(log))
        return true;
    int cause = errno;
    log_close(log);
    reset(log, parent, log->name);
    log->open_errno = cause;
    errno = cause;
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

void log_note_read_failure(struct log *log, uint32_t segment)
{
    read_fault_note(&log->read_fault, segment, log->folder);
}

bool log_segment_is_damaged(const struct log *log, uint32_t segment)
{
    return read_fault_is_damage(&log->read_fault, segment);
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
        [TOMBSTONE_COUNT] = log->tombstone_count,
    };
    return checkpoint_store(&log->checkpoint, log->folder, values, VALUE_COUNT);
}

/* A sync that has failed cannot be tried again, because Linux may have marked the pages clean. So
 * the unsynced records are thrown away. A new segment reuses their indexes, and overrides whatever
 * is left of them in this one. */
static bool sync_written(struct log *log)
{
    if (log->written.position.index == log->synced.position.index)
        return true;
    if (sync_segment(log, log->last_file, log->entries_are_durable)) {
        log->entries_are_durable = true;
        log->synced = log->written;
        log->unsaved = true;
        return true;
    }
    log->commit_errno = errno;
    log->written = log->synced;
    if (disk_truncate(log->last_file, log->synced.position.offset))
        disk_sync(log->last_file);
    close_last_segment(log);
    survey_folder(log, 0, NULL);
    errno = log->commit_errno;
    return false;
}

static bool start_segment(struct log *log)
{
    if (!sync_written(log))
        return false;
    close_last_segment(log);
    /* The folder is made and opened again, in case somebody has removed it. */
    if (!disk_make_folder(log->parent, log->name))
        return false;
    int folder = disk_open_folder(log->parent, log->name);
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
    *end = start_of(&segment);
    log->written = log->synced;
    if (segment.number < log->oldest_segment)
        log->oldest_segment = segment.number;
    return true;
}

static bool open_last(struct log *log, uint32_t segment_bytes)
{
    uint32_t offset = log->written.position.offset;
    if (!log->last.number || offset >= segment_bytes || offset >= LOG_MAX_SEGMENT_BYTES)
        return start_segment(log);
    if (log->last_file < 0) {
        struct segment_name name = segment_name(&log->last);
        log->last_file = disk_open(log->folder, name.text, DISK_WRITE);
    }
    return log->last_file >= 0;
}

/* After a write that has failed, this removes whatever follows the last record. */
static void discard_tail(struct log *log)
{
    bool is_truncated = disk_truncate(log->last_file, log->written.position.offset);
    if (is_truncated && !zeros_left(log))
        return;
    log->zeros_end = 0;
    survey_folder(log, 0, NULL);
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
        discard_tail(log);
        return false;
    }
    uint32_t size_bytes = (uint32_t)(SEGMENT_RECORD_HEAD_BYTES + head.size + body.size);
    if (size_bytes > zeros_left(log))
        log->size_bytes += size_bytes - zeros_left(log);
    end->offset += size_bytes;
    end->index++;
    if (serial > log->written.serial)
        log->written.serial = serial;
    return true;
}

bool log_commit(struct log *log, struct error *error)
{
    sync_written(log);
    errno = log->commit_errno;
    log->commit_errno = 0;
    if (errno)
        return FAIL_ERRNO(error, ERROR_IO, "cannot sync %s", log->name);
    return true;
}

void log_preallocate(struct log *log, uint32_t zeros_end)
{
    uint32_t start = log->written.position.offset;
    if (!disk_overwrites_cheaply(log->last_file))
        return;
    if (!zeros_write(log->last_file, start, zeros_end)) {
        discard_tail(log);
        return;
    }
    log->size_bytes += zeros_end - start - zeros_left(log);
    log->zeros_end = zeros_end;
}

static void truncate_segment(const struct log *log, const char *name, uint32_t size_bytes)
{
    int file = disk_open(log->folder, name, DISK_AMEND);
    if (file < 0)
        return;
    disk_truncate(file, size_bytes);
    disk_close(&file);
}

void log_trim(struct log *log)
{
    bool has_zeros = zeros_left(log) > 0;
    log->zeros_end = 0;
    if (!has_zeros)
        return;
    truncate_segment(log, segment_name(&log->last).text, log->written.position.offset);
    survey_folder(log, 0, NULL);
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
    /* After a power cut during log_cut(), records that it counted as tombstones may be intact. */
    if (log->tombstone_count > log->synced.position.index - position.index)
        log->tombstone_count = log->synced.position.index - position.index;
}

/* Prepares a search of the segment that has this number. The caller closes its file. */
static bool open_search(const struct log *log, uint32_t number, struct segment_search *search)
{
    struct segment segments[2];
    *search = (struct segment_search){.file = -1, .index_limit = UINT64_MAX};
    if (!segment_find(log->folder, number, segments))
        return false;
    search->segment = segments[0];
    search->file = disk_open(log->folder, segment_name(segments).text, DISK_READ);
    return search->file >= 0;
}

static bool read_exactly_at(struct segment_search *search, struct log_position place,
                            struct buffer *payload)
{
    search->index = 0;
    search->offset = place.offset;
    search->offset_limit = place.offset + 1;
    enum segment_result result = segment_read(search, payload);
    if (result == SEGMENT_FAILED)
        return false;
    if (result != SEGMENT_FOUND || search->segment.number != place.segment) {
        errno = EBADMSG;
        return false;
    }
    return true;
}

bool log_fetch(const struct log *log, struct log_position place, struct segment_search *found,
               struct buffer *payload)
{
    bool is_found =
        open_search(log, place.segment, found) && read_exactly_at(found, place, payload);
    disk_close(&found->file);
    return is_found;
}

static bool write_tombstones(struct log *log, const struct log_position *places, size_t count)
{
    /* The checkpoint comes first, so that a record's index stays taken if a power cut garbles the
     * record. */
    struct segment_search search;
    if (!store_checkpoint(log, log->cursor) || !open_search(log, places->segment, &search))
        return false;
    int file = disk_open(log->folder, segment_name(&search.segment).text, DISK_AMEND);
    struct buffer payload = {0};
    bool is_written = file >= 0;
    for (size_t i = 0; is_written && i < count; i++)
        is_written =
            read_exactly_at(&search, places[i], &payload) && segment_tombstone(file, &search);
    if (is_written)
        is_written = disk_sync(file);
    buffer_free(&payload);
    disk_close(&file);
    disk_close(&search.file);
    return is_written;
}

bool log_tombstone_all(struct log *log, const struct log_position *places, size_t count,
                       struct error *error)
{
    if (!write_tombstones(log, places, count))
        return FAIL_ERRNO(error, ERROR_IO, "cannot write to %s", log->name);
    log->tombstone_count += count;
    log->unsaved = true;
    return true;
}

bool log_tombstone(struct log *log, struct log_position place, struct error *error)
{
    return log_tombstone_all(log, &place, 1, error);
}

/* Finds the oldest segment that has records, and the one after it. */
static bool find_oldest(const struct log *log, struct segment found[2])
{
    uint32_t number = log->cursor.segment;
    while (segment_find(log->folder, number, found)) {
        if (!found[1].number || found[1].first_index > log->cursor.index)
            return true;
        number = found[0].number + 1;
    }
    return false;
}

uint32_t log_oldest_segment(const struct log *log)
{
    struct segment found[2];
    if (log->folder < 0 || !find_oldest(log, found))
        return 0;
    return found[0].number;
}

uint64_t log_oldest_segment_bytes(const struct log *log)
{
    struct segment found[2];
    if (log->folder < 0 || !find_oldest(log, found))
        return 0;
    int64_t size_bytes = disk_size(log->folder, segment_name(found).text);
    return size_bytes > 0 ? (uint64_t)size_bytes : 0;
}

uint64_t log_drop_oldest(struct log *log, uint64_t tombstone_count)
{
    uint64_t first = log->cursor.index;
    struct segment found[2];
    sync_written(log);
    if (!find_oldest(log, found))
        return 0;
    log->tombstone_count -= tombstone_count;
    struct log_position next = found[1].number ? start_of(&found[1]) : log->synced.position;
    log_release(log, next, false);
    return log->cursor.index - first;
}

struct cut {
    const struct log *log;
    struct log_position position;
};

static void cut_file(void *context, const char *name)
{
    const struct cut *cut = context;
    struct segment segment;
    if (!segment_parse_name(name, &segment))
        return;
    if (segment.number == cut->position.segment)
        truncate_segment(cut->log, name, cut->position.offset);
    else if (segment.number > cut->position.segment)
        disk_remove(cut->log->folder, name);
}

bool log_cut(struct log *log, struct log_position position)
{
    uint64_t known_count = log->tombstone_count;
    log->tombstone_count = log->synced.position.index - position.index;
    if (!store_checkpoint(log, log->cursor)) {
        log->tombstone_count = known_count;
        return false;
    }
    close_last_segment(log);
    disk_list(log->folder, cut_file, &(struct cut){.log = log, .position = position});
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
        bool is_spent = !log->last.number || (end.offset >= spent_bytes && !zeros_left(log));
        cursor = end;
        if (is_spent)
            cursor = (struct log_position){.index = end.index, .segment = end.segment + 1};
    }
    if (!log->unsaved && log->oldest_segment >= cursor.segment)
        return true;

    /* Even a checkpoint that fails may reach the disk. Its cursor would skip this segment, so
     * nothing more may be written there. */
    if (cursor.segment > end.segment)
        close_last_segment(log);

    /* Before segments are removed, both checkpoint files are written, so that either one is enough.
     * If that fails, released segments are removed anyway, since that may be what frees the disk.
     * The last segment then stays, because nothing else records the next index. */
    bool frees_segments = log->oldest_segment < cursor.segment;
    bool stored = store_checkpoint(log, cursor);
    if (stored && frees_segments)
        stored = store_checkpoint(log, cursor);
    if (stored) {
        log->cursor = cursor;
        log->unsaved = false;
    } else {
        error_set_errno(error, ERROR_IO, "cannot save the cursor of %s", log->name);
    }
    uint32_t needed = log->cursor.segment;
    if (log->oldest_segment < needed)
        survey_folder(log, needed, NULL);
    return stored;
}
