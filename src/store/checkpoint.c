#include "store/checkpoint.h"

#include "base/binary.h"
#include "platform/disk.h"

#include <stdio.h>

enum {
    CRC_AT = 0,
    COUNT_AT = 4,
    GENERATION_AT = 8,
    VALUES_AT = 16,
    MAX_BYTES = VALUES_AT + 8 * CHECKPOINT_MAX_VALUES,
};

static int open_slot(const struct checkpoint *checkpoint, int folder, unsigned slot,
                     enum disk_access access)
{
    char name[32];
    snprintf(name, sizeof name, "%s-%c", checkpoint->name, slot ? 'b' : 'a');
    return disk_open(folder, name, access);
}

static uint32_t checksum(const char *bytes, size_t count)
{
    return binary_crc32(0, (struct span){bytes + COUNT_AT, VALUES_AT - COUNT_AT + 8 * count});
}

/* Reads one of the two files into `bytes`, and returns whether it is intact. */
static bool read_slot(const struct checkpoint *checkpoint, int folder, unsigned slot,
                      char bytes[MAX_BYTES])
{
    int file = open_slot(checkpoint, folder, slot, DISK_READ);
    if (file < 0)
        return false;
    ssize_t size = disk_read(file, 0, bytes, MAX_BYTES);
    disk_close(&file);
    if (size < VALUES_AT)
        return false;
    size_t count = (size_t)binary_get(bytes + COUNT_AT, 4);
    if (count > CHECKPOINT_MAX_VALUES)
        return false;
    return binary_get(bytes + CRC_AT, 4) == checksum(bytes, count);
}

void checkpoint_load(struct checkpoint *checkpoint, int folder, uint64_t *values, size_t count)
{
    for (unsigned slot = 0; slot < 2; slot++) {
        char bytes[MAX_BYTES] = {0};
        if (!read_slot(checkpoint, folder, slot, bytes))
            continue;
        size_t stored = (size_t)binary_get(bytes + COUNT_AT, 4);
        uint64_t generation = binary_get(bytes + GENERATION_AT, 8);
        if (generation <= checkpoint->generation)
            continue;
        checkpoint->generation = generation;
        for (size_t i = 0; i < count && i < stored; i++)
            values[i] = binary_get(bytes + VALUES_AT + 8 * i, 8);
    }
}

static bool write_durably(int file, struct span contents)
{
    if (!disk_write(file, 0, &contents, 1))
        return false;
    return disk_sync(file);
}

static bool store_next(struct checkpoint *checkpoint, int folder, const uint64_t *values,
                       size_t count)
{
    uint64_t generation = checkpoint->generation + 1;
    char bytes[MAX_BYTES];
    binary_put(bytes + COUNT_AT, 4, count);
    binary_put(bytes + GENERATION_AT, 8, generation);
    for (size_t i = 0; i < count; i++)
        binary_put(bytes + VALUES_AT + 8 * i, 8, values[i]);
    binary_put(bytes + CRC_AT, 4, checksum(bytes, count));

    unsigned slot = generation % 2;
    const struct span contents = {bytes, VALUES_AT + 8 * count};
    int file = open_slot(checkpoint, folder, slot, DISK_WRITE);
    if (file < 0)
        return false;
    bool is_written = write_durably(file, contents);
    disk_close(&file);
    if (!is_written)
        return false;
    if (!checkpoint->entry_is_durable[slot] && !disk_sync_folder(folder))
        return false;
    checkpoint->generation = generation;
    checkpoint->entry_is_durable[slot] = true;
    return true;
}

bool checkpoint_store(struct checkpoint *checkpoint, int folder, const uint64_t *values,
                      size_t count)
{
    /* The first store creates both files, so that later ones work even on a full disk. */
    if (!checkpoint->generation && !store_next(checkpoint, folder, values, count))
        return false;
    return store_next(checkpoint, folder, values, count);
}
