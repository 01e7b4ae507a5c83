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

void checkpoint_load(struct checkpoint *checkpoint, int folder, uint64_t *values, size_t count)
{
    for (unsigned slot = 0; slot < 2; slot++) {
        char bytes[MAX_BYTES] = {0};
        int file = open_slot(checkpoint, folder, slot, DISK_READ);
        bool read = file >= 0 && disk_read(file, 0, bytes, sizeof bytes) >= VALUES_AT;
        disk_close(&file);

        size_t stored = (size_t)binary_get(bytes + COUNT_AT, 4);
        uint64_t generation = binary_get(bytes + GENERATION_AT, 8);
        if (!read || stored > CHECKPOINT_MAX_VALUES || generation <= checkpoint->generation ||
            binary_get(bytes + CRC_AT, 4) != checksum(bytes, stored))
            continue;
        checkpoint->generation = generation;
        for (size_t i = 0; i < count && i < stored; i++)
            values[i] = binary_get(bytes + VALUES_AT + 8 * i, 8);
    }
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
    bool stored = file >= 0 && disk_write(file, 0, &contents, 1) && disk_sync(file) &&
                  (checkpoint->entry_is_durable[slot] || disk_sync_folder(folder));
    disk_close(&file);
    if (stored) {
        checkpoint->generation = generation;
        checkpoint->entry_is_durable[slot] = true;
    }
    return stored;
}

bool checkpoint_store(struct checkpoint *checkpoint, int folder, const uint64_t *values,
                      size_t count)
{
    /* Make both files at the outset, so that a full disk later has no need to. */
    return (checkpoint->generation || store_next(checkpoint, folder, values, count)) &&
           store_next(checkpoint, folder, values, count);
}
