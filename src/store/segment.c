#include "store/segment.h"

#include "base/binary.h"
#include "platform/disk.h"
#include "store/read_fault.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    CRC_AT = 0,
    SIZE_AT = 4,
    ORDINAL_AT = 8,
    SERIAL_AT = 12,
    HEAD_BYTES = SEGMENT_RECORD_HEAD_BYTES,
    /* One read gets most records whole. */
    WINDOW_BYTES = 512,
};

struct segment_name segment_name(const struct segment *segment)
{
    struct segment_name name;
    snprintf(name.text, sizeof name.text, "%08" PRIx32 "-%016" PRIx64 "-%08" PRIx32 ".log",
             segment->number, segment->first_index, segment->salt);
    return name;
}

bool segment_parse_name(const char *name, struct segment *segment)
{
    if (strlen(name) != 38)
        return false;
    segment->number = (uint32_t)strtoull(name, NULL, 16);
    segment->first_index = strtoull(name + 9, NULL, 16);
    segment->salt = (uint32_t)strtoull(name + 26, NULL, 16);
    struct segment_name canonical = segment_name(segment);
    return segment->number && strcmp(name, canonical.text) == 0;
}

struct finding {
    uint32_t least_number;
    struct segment *found;
};

static void keep_first_two(void *context, const char *name)
{
    const struct finding *finding = context;
    struct segment *found = finding->found;
    struct segment segment;
    if (!segment_parse_name(name, &segment) || segment.number < finding->least_number)
        return;
    if (!found[0].number || segment.number < found[0].number) {
        found[1] = found[0];
        found[0] = segment;
    } else if (!found[1].number || segment.number < found[1].number) {
        found[1] = segment;
    }
}

bool segment_find(int folder, uint32_t number, struct segment found[2])
{
    found[0] = (struct segment){0};
    found[1] = (struct segment){0};
    struct finding finding = {.least_number = number, .found = found};
    return disk_list(folder, keep_first_two, &finding);
}

static uint32_t checksum(const struct segment *segment, const char *head, struct span payload)
{
    uint32_t crc = binary_crc32(segment->salt, (struct span){head + SIZE_AT, HEAD_BYTES - SIZE_AT});
    return binary_crc32(crc, payload);
}

bool segment_write(int file, const struct segment *segment, uint32_t offset, uint64_t index,
                   uint64_t serial, struct span head, struct span body)
{
    char frame[HEAD_BYTES];
    binary_put(frame + SIZE_AT, 4, head.size + body.size);
    binary_put(frame + ORDINAL_AT, 4, index - segment->first_index);
    binary_put(frame + SERIAL_AT, 8, serial);
    binary_put(frame + CRC_AT, 4, binary_crc32(checksum(segment, frame, head), body));
    const struct span parts[] = {{frame, sizeof frame}, head, body};
    return disk_write(file, offset, parts, COUNT_OF(parts));
}

static bool is_damage(const struct segment_search *search)
{
    return search->skip_unreadable && !read_fault_is_elsewhere();
}

/* Tells whether a record starts at `search->offset`, given the first bytes from there. */
static enum segment_result try_record(struct segment_search *search, struct span window,
                                      struct buffer *payload)
{
    const char *head = window.data;
    size_t size = (size_t)binary_get(head + SIZE_AT, 4);
    uint64_t ordinal = binary_get(head + ORDINAL_AT, 4);
    uint64_t index = search->segment.first_index + ordinal;
    if (!size || (search->size_limit && size >= search->size_limit))
        return SEGMENT_EXHAUSTED;
    if (index < search->index || index >= search->index_limit)
        return SEGMENT_EXHAUSTED;
    /* The file has to have room for all the records that would come before this one. */
    if (ordinal > search->offset / HEAD_BYTES)
        return SEGMENT_EXHAUSTED;

    buffer_clear(payload);
    buffer_add(payload, span_at_most(span_after(window, HEAD_BYTES), size));
    if (payload->size < size) {
        /* A damaged size must not decide how much memory is taken. */
        uint64_t start = (uint64_t)search->offset + HEAD_BYTES;
        if ((int64_t)(start + size) > disk_size(search->file, ""))
            return SEGMENT_EXHAUSTED;
        size_t missing = size - payload->size;
        char *room = buffer_room(payload, missing);
        if (room) {
            ssize_t got = disk_read(search->file, start + payload->size, room, missing);
            if (got < 0)
                return is_damage(search) ? SEGMENT_EXHAUSTED : SEGMENT_FAILED;
            buffer_use_room(payload, (size_t)got);
        }
    }
    if (payload->failed) {
        errno = ENOMEM;
        return SEGMENT_FAILED;
    }
    uint32_t stored = (uint32_t)binary_get(head + CRC_AT, 4);
    search->crc = checksum(&search->segment, head, buffer_span(payload));
    search->is_tombstone = stored == ~search->crc;
    if (stored != search->crc && !search->is_tombstone)
        return SEGMENT_EXHAUSTED;
    search->index = index;
    search->serial = binary_get(head + SERIAL_AT, 8);
    return SEGMENT_FOUND;
}

enum segment_result segment_read(struct segment_search *search, struct buffer *payload)
{
    char bytes[WINDOW_BYTES];
    for (;;) {
        ssize_t got = disk_read(search->file, search->offset, bytes, sizeof bytes);
        if (got < 0 && !is_damage(search))
            return SEGMENT_FAILED;
        if (got < 0 && search->offset < disk_size(search->file, "")) {
            search->offset += WINDOW_BYTES - search->offset % WINDOW_BYTES;
            continue;
        }
        if (got <= HEAD_BYTES)
            return SEGMENT_EXHAUSTED;

        struct span window = {bytes, (size_t)got};
        while (window.size > HEAD_BYTES) {
            enum segment_result result = try_record(search, window, payload);
            if (result != SEGMENT_EXHAUSTED)
                return result;
            window = span_after(window, 1);
            search->offset++;
        }
    }
}

void segment_pass_record(struct segment_search *search, size_t payload_bytes)
{
    search->offset += (uint32_t)(HEAD_BYTES + payload_bytes);
    search->index++;
}

bool segment_tombstone(int folder, const char *name, const struct segment_search *found)
{
    char inverted[4];
    binary_put(inverted, sizeof inverted, ~found->crc);
    const struct span part = {inverted, sizeof inverted};
    int file = disk_open(folder, name, DISK_AMEND);
    if (file < 0)
        return false;
    bool is_written = disk_write(file, found->offset + CRC_AT, &part, 1);
    if (is_written)
        is_written = disk_sync(file);
    disk_close(&file);
    return is_written;
}
