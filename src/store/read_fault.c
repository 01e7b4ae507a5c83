#include "store/read_fault.h"

#include "platform/clock.h"
#include "platform/disk.h"

#include <errno.h>

enum {
    PATIENCE_MS = 30000,
    /* Those who fail try again sooner than this, so a later failure is a new one. */
    LAPSE_MS = 90000,
};

bool read_fault_is_elsewhere(void)
{
    return errno == ENOMEM || errno == EMFILE || errno == ENFILE || errno == EACCES;
}

bool read_fault_probe(int folder)
{
    static const char name[] = ".probe";
    char byte = 0;
    /* It takes a sync to tell, since a read may come from the cache. */
    int file = disk_open(folder, name, DISK_WRITE);
    bool works = file >= 0 && disk_write(file, 0, &(struct span){&byte, 1}, 1) && disk_sync(file);
    disk_close(&file);
    if (works) {
        file = disk_open(folder, name, DISK_READ);
        works = file >= 0 && disk_read(file, 0, &byte, 1) == 1;
        disk_close(&file);
    }
    int cause = errno;
    disk_remove(folder, name);
    errno = cause;
    return works;
}

static bool disk_works(int folder)
{
    /* Neither is the card's doing, and waiting would not end them. */
    return read_fault_probe(folder) || errno == EROFS || errno == ENOSPC;
}

void read_fault_note(struct read_fault *fault, uint32_t file, int folder)
{
    int cause = errno;
    int64_t now_ms = clock_uptime_ms();
    if (read_fault_is_elsewhere())
        return;
    if (!fault->since_ms || fault->file != file || now_ms - fault->last_ms > LAPSE_MS)
        *fault = (struct read_fault){.file = file, .since_ms = now_ms};
    else if (now_ms - fault->since_ms >= PATIENCE_MS)
        fault->is_damage = disk_works(folder);
    fault->last_ms = now_ms;
    errno = cause;
}

bool read_fault_is_damage(const struct read_fault *fault, uint32_t file)
{
    return fault->is_damage && fault->file == file;
}
