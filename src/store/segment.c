#include "store/segment.h"

#include "base/binary.h"
#include "platform/disk.h"
#include "store/read_fault.h"
#include "store/record_head.h"
#include "store/resync.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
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
    uint32_t crc =
        binary_crc32(segment->salt, (struct span){head + HEAD_SIZE_AT, HEAD_BYTES - HEAD_SIZE_AT});
    return binary_crc32(crc, payload);
}

bool segment_write(int file, const struct segment *segment, uint32_t offset, uint64_t index,
                   uint64_t serial, struct span head, struct span body)
{
    char frame[HEAD_BYTES];
    binary_put(frame + HEAD_SIZE_AT, 4, head.size + body.size);
    binary_put(frame + HEAD_ORDINAL_AT, 4, index - segment->first_index);
    binary_put(frame + HEAD_SERIAL_AT, 8, serial);
    binary_put(frame + HEAD_CRC_AT, 4, binary_crc32(checksum(segment, frame, head), body));
    const struct span parts[] = {{frame, sizeof frame}, head, body};
    return disk_write(file, offset, parts, COUNT_OF(parts));
}

bool segment_error_is_damage(const struct segment_search *search)
{
    return search->skip_unreadable && !read_fault_is_elsewhere();
}

static enum segment_result after_read_error(const struct segment_search *search)
{
    return segment_error_is_damage(search) ? SEGMENT_EXHAUSTED : SEGMENT_FAILED;
}

/* Reads the record that starts at `search->offset`, if there is an intact one. */
static enum segment_result read_record(struct segment_search *search, struct buffer *payload)
{
    char head[WINDOW_BYTES];
    ssize_t got = disk_read(search->file, search->offset, head, sizeof head);
    /* The bad sector may lie after the record. */
    if (got < 0 && segment_error_is_damage(search))
        got = disk_read(search->file, search->offset, head, HEAD_BYTES);
    if (got < 0)
        return after_read_error(search);
    size_t size = got < HEAD_BYTES ? 0 : record_head_payload_bytes(head, search);
    if (!size)
        return SEGMENT_EXHAUSTED;

    buffer_clear(payload);
    const struct span window = {head, (size_t)got};
    buffer_add(payload, span_at_most(span_after(window, HEAD_BYTES), size));
    if (payload->size < size) {
        /* A damaged size must not decide how much memory is taken. */
        uint64_t start = (uint64_t)search->offset + HEAD_BYTES;
        if ((int64_t)(start + size) > disk_size(search->file, ""))
            return SEGMENT_EXHAUSTED;
        size_t missing = size - payload->size;
        char *room = buffer_room(payload, missing);
        if (room) {
            got = disk_read(search->file, start + payload->size, room, missing);
            if (got < 0)
                return after_read_error(search);
            buffer_use_room(payload, (size_t)got);
        }
    }
    if (payload->failed) {
        errno = ENOMEM;
        return SEGMENT_FAILED;
    }
    search->crc = checksum(&search->segment, head, buffer_span(payload));
    if (!record_head_has_checksum(head, search->crc))
        return SEGMENT_EXHAUSTED;
    search->is_tombstone = binary_get(head + HEAD_CRC_AT, 4) != search->crc;
    search->index = search->segment.first_index + binary_get(head + HEAD_ORDINAL_AT, 4);
    search->serial = binary_get(head + HEAD_SERIAL_AT, 8);
    return SEGMENT_FOUND;
}

enum segment_result segment_read(struct segment_search *search, struct buffer *payload)
{
    if (search->index >= search->index_limit)
        return SEGMENT_EXHAUSTED;
    for (;;) {
        enum segment_result result = read_record(search, payload);
        if (result != SEGMENT_EXHAUSTED)
            return result;
        /* A large payload would otherwise be in memory twice. */
        buffer_clear(payload);
        result = resync(search);
        if (result != SEGMENT_FOUND)
            return result;
    }
}

void segment_pass_record(struct segment_search *search, size_t payload_bytes)
{
    search->offset += (uint32_t)(HEAD_BYTES + payload_bytes);
    search->index++;
}

bool segment_tombstone(int file, const struct segment_search *found)
{
    char inverted[4];
    binary_put(inverted, sizeof inverted, ~found->crc);
    const struct span part = {inverted, sizeof inverted};
    return disk_write(file, found->offset + HEAD_CRC_AT, &part, 1);
}
