#include "store/zeros.h"

#include "platform/disk.h"

enum {
    CHUNK_BYTES = 1024,
};

bool zeros_write(int file, uint32_t start, uint32_t end)
{
    const char zeros[CHUNK_BYTES] = {0};
    for (uint32_t offset = start; offset < end; offset += CHUNK_BYTES) {
        const struct span part = span_at_most((struct span){zeros, sizeof zeros}, end - offset);
        if (!disk_write(file, offset, &part, 1))
            return false;
    }
    return true;
}

bool zeros_are_at(int file, uint32_t start, uint32_t end)
{
    char bytes[CHUNK_BYTES];
    for (uint32_t offset = start; offset < end; offset += CHUNK_BYTES) {
        size_t size = end - offset < sizeof bytes ? end - offset : sizeof bytes;
        if (disk_read(file, offset, bytes, size) != (ssize_t)size)
            return false;
        for (size_t i = 0; i < size; i++)
            if (bytes[i])
                return false;
    }
    return true;
}
