#include "store/log_reader.h"

#include "platform/disk.h"

#include <errno.h>

bool log_result_has_moved(enum log_result result)
{
    return result != LOG_END && result != LOG_FAILED;
}

struct log_reader log_reader_at(struct log_position position)
{
    return (struct log_reader){.position = position, .file = -1};
}

void log_reader_rest(struct log_reader *reader)
{
    disk_close(&reader->file);
}

uint64_t log_reader_index(const struct log_reader *reader, const struct log *log)
{
    return reader->position.index > log->cursor.index ? reader->position.index : log->cursor.index;
}

struct log_position log_reader_place(struct log_position after, size_t payload_bytes)
{
    after.index--;
    after.offset -= (uint32_t)(SEGMENT_RECORD_HEAD_BYTES + payload_bytes);
    return after;
}

/* If the segment is gone, or is damaged and cannot be opened, this succeeds with no file open. */
static bool open_segment(struct log_reader *reader, const struct log *log)
{
    const struct segment *open = &reader->segments[0];
    bool next_is_unknown =
        !reader->segments[1].number && open->number < log->synced.position.segment;
    if (reader->file >= 0 && !next_is_unknown)
        return true;
    log_reader_rest(reader);
    bool known = open->number && open->number == reader->position.segment && !next_is_unknown;
    if (!known && !segment_find(log->folder, reader->position.segment, reader->segments))
        return false;
    if (!open->number)
        return true;
    if (open->number != reader->position.segment)
        reader->position =
            (struct log_position){.index = reader->position.index, .segment = open->number};

    struct segment_name name = segment_name(open);
    reader->file = disk_open(log->folder, name.text, DISK_READ);
    if (reader->file >= 0)
        return true;
    if (errno == ENOENT || errno == ELOOP)
        return true;
    return log_segment_is_damaged(log, reader->position.segment) && !read_fault_is_elsewhere();
}

static enum log_result read_next(struct log_reader *reader, const struct log *log,
                                 struct buffer *payload, uint64_t *serial)
{
    struct log_position *position = &reader->position;
    const struct segment *next = &reader->segments[1];
    for (;;) {
        if (!open_segment(reader, log))
            return LOG_FAILED;
        struct segment_search search = {
            .file = reader->file,
            .segment = reader->segments[0],
            .offset = position->offset,
            .index = position->index,
            .index_limit = next->number ? next->first_index : log->synced.position.index,
            .offset_limit = LOG_MAX_SEGMENT_BYTES,
            .skip_unreadable = log_segment_is_damaged(log, position->segment),
        };
        enum segment_result result = SEGMENT_EXHAUSTED;
        if (search.file >= 0 && search.index < search.index_limit)
            result = segment_read(&search, payload);
        if (result == SEGMENT_FAILED)
            return LOG_FAILED;
        if (result == SEGMENT_FOUND) {
            bool gap = search.index > position->index;
            position->index = search.index;
            position->offset = search.offset;
            if (gap)
                return LOG_GAP;
            position->index++;
            position->offset += (uint32_t)(SEGMENT_RECORD_HEAD_BYTES + payload->size);
            *serial = search.serial;
            return search.is_tombstone ? LOG_TOMBSTONE : LOG_RECORD;
        }
        log_reader_rest(reader);
        if (!next->number) {
            *position = log->synced.position;
            return LOG_GAP;
        }
        position->segment = next->number;
        position->offset = 0;
    }
}

enum log_result log_read(struct log_reader *reader, struct log *log, struct buffer *payload,
                         uint64_t *serial, struct error *error)
{
    if (reader->position.index < log->cursor.index ||
        reader->position.segment < log->cursor.segment) {
        log_reader_rest(reader);
        reader->position = log->cursor;
    }
    if (reader->position.index >= log->synced.position.index)
        return LOG_END;

    enum log_result result = read_next(reader, log, payload, serial);
    if (result == LOG_FAILED) {
        log_note_read_failure(log, reader->position.segment);
        error_set_errno(error, ERROR_IO, "cannot read %s", log->name);
    }
    /* An open file would keep its space after the segment is removed. */
    if (reader->position.index >= log->synced.position.index)
        log_reader_rest(reader);
    return result;
}
