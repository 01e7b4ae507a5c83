#include "store/whole_file.h"

#include "base/binary.h"
#include "base/units.h"

#include <errno.h>

enum {
    CHECKSUM_BYTES = 4,
};

static bool fail_with(int cause)
{
    errno = cause;
    return false;
}

static bool read_all(int file, struct buffer *out)
{
    int64_t size = disk_size(file, "");
    if (size < 0)
        return false;
    if (size > MIB)
        return fail_with(EFBIG);
    char *room = buffer_room(out, (size_t)size + 1);
    if (!room)
        return fail_with(ENOMEM);
    ssize_t count = disk_read(file, 0, room, (size_t)size);
    if (count < 0)
        return false;
    buffer_use_room(out, (size_t)count);
    return true;
}

bool whole_file_read(int folder, const char *name, struct buffer *out)
{
    int file = disk_open(folder, name, DISK_READ);
    bool is_read = file >= 0 && read_all(file, out);
    disk_close(&file);
    return is_read;
}

bool whole_file_write(int folder, const char *name, struct span contents, enum disk_access access)
{
    /* A draft that was left behind may have other permissions. */
    if (!disk_remove(folder, WHOLE_FILE_DRAFT) && errno != ENOENT)
        return false;
    int file = disk_open(folder, WHOLE_FILE_DRAFT, access);
    bool is_written = file >= 0 && disk_write(file, 0, &contents, 1) && disk_sync(file);
    disk_close(&file);
    return is_written && disk_rename(folder, WHOLE_FILE_DRAFT, name) && disk_sync_folder(folder);
}

bool whole_file_update(int folder, const char *name, struct span contents, enum disk_access access)
{
    struct buffer old = {0};
    bool is_same = whole_file_read(folder, name, &old) && span_equals(buffer_span(&old), contents);
    buffer_free(&old);
    return is_same || whole_file_write(folder, name, contents, access);
}

void whole_file_add_checksum(struct buffer *record)
{
    char checksum[CHECKSUM_BYTES];
    binary_put(checksum, sizeof checksum, binary_crc32(0, buffer_span(record)));
    buffer_add(record, (struct span){checksum, sizeof checksum});
}

bool whole_file_take_checksum(struct buffer *record)
{
    if (record->size <= CHECKSUM_BYTES)
        return fail_with(EBADMSG);
    size_t size = record->size - CHECKSUM_BYTES;
    uint64_t checksum = binary_get(record->data + size, CHECKSUM_BYTES);
    buffer_keep_front(record, size);
    return checksum == binary_crc32(0, buffer_span(record)) || fail_with(EBADMSG);
}

bool whole_file_read_record(int folder, const char *name, struct buffer *record)
{
    return whole_file_read(folder, name, record) && whole_file_take_checksum(record);
}
