#include "store/resync.h"

#include "base/crc_index.h"
#include "platform/disk.h"
#include "store/record_head.h"

#include <errno.h>
#include <string.h>

enum {
    READ_BYTES = 4096,
    SECTOR_BYTES = 512,
};

/* The part of the file that has been read so far. */
struct stretch {
    uint32_t offset;     /* of its first byte */
    uint64_t most_bytes; /* from there to the end of the file */
    struct buffer bytes;
    struct crc_index crcs;
};

/* Reads on until the stretch has that size. What is lost to read errors becomes zeros. */
static bool extend(struct stretch *stretch, const struct segment_search *search, size_t size)
{
    size_t unit = search->skip_unreadable ? SECTOR_BYTES : READ_BYTES;
    while (stretch->bytes.size < size) {
        uint64_t offset = (uint64_t)stretch->offset + stretch->bytes.size;
        size_t count = unit - (size_t)offset % unit;
        char *room = buffer_room(&stretch->bytes, count);
        if (!room) {
            errno = ENOMEM;
            return false;
        }
        ssize_t got = disk_read(search->file, offset, room, count);
        if (got < 0 && !segment_error_is_damage(search))
            return false;
        size_t read_bytes = got < 0 ? 0 : (size_t)got;
        memset(room + read_bytes, 0, count - read_bytes);
        buffer_use_room(&stretch->bytes, count);
    }
    return true;
}

static enum segment_result try_place(struct stretch *stretch, const struct segment_search *search)
{
    size_t start = search->offset - stretch->offset;
    if (!extend(stretch, search, start + SEGMENT_RECORD_HEAD_BYTES))
        return SEGMENT_FAILED;
    uint32_t payload_bytes = record_head_payload_bytes(stretch->bytes.data + start, search);
    uint64_t end = (uint64_t)start + SEGMENT_RECORD_HEAD_BYTES + payload_bytes;
    if (!payload_bytes || end > stretch->most_bytes)
        return SEGMENT_EXHAUSTED;
    if (!extend(stretch, search, (size_t)end))
        return SEGMENT_FAILED;

    uint32_t crc = crc_index_range(&stretch->crcs, stretch->bytes.data, start + HEAD_SIZE_AT,
                                   (size_t)end, search->segment.salt);
    if (stretch->crcs.prefix_crcs.failed) {
        errno = ENOMEM;
        return SEGMENT_FAILED;
    }
    return record_head_has_checksum(stretch->bytes.data + start, crc) ? SEGMENT_FOUND
                                                                      : SEGMENT_EXHAUSTED;
}

enum segment_result resync(struct segment_search *search)
{
    /* Only the first record is wanted, and that can be nowhere but at the start. */
    if (search->index_limit <= search->segment.first_index + 1)
        return SEGMENT_EXHAUSTED;
    int64_t file_bytes = disk_size(search->file, "");
    if (file_bytes < 0)
        return segment_error_is_damage(search) ? SEGMENT_EXHAUSTED : SEGMENT_FAILED;
    /* An offset has 32 bits, so no longer file is tarry's own. */
    if (file_bytes > UINT32_MAX)
        file_bytes = UINT32_MAX;
    if (file_bytes <= search->offset)
        return SEGMENT_EXHAUSTED;

    struct stretch stretch = {.offset = search->offset,
                              .most_bytes = (uint64_t)file_bytes - search->offset};
    int64_t limit = file_bytes - SEGMENT_RECORD_HEAD_BYTES;
    if (search->offset_limit && search->offset_limit < limit)
        limit = search->offset_limit;
    enum segment_result result = SEGMENT_EXHAUSTED;
    while (result == SEGMENT_EXHAUSTED && ++search->offset < limit)
        result = try_place(&stretch, search);
    crc_index_free(&stretch.crcs);
    buffer_free(&stretch.bytes);
    return result;
}
