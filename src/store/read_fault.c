#include "store/read_fault.h"

#include "platform/clock.h"
#include "platform/disk.h"

#include <errno.h>

enum {
    DAMAGE_AFTER_MS = 30000,
    /* Callers retry sooner than this, so a failure after a longer pause is a new fault. */
    NEW_FAULT_AFTER_MS = 90000,
};

bool read_fault_is_elsewhere(void)
{
    return errno == ENOMEM || errno == EMFILE || errno == ENFILE || errno == EACCES;
}

static const char probe_name[] = ".probe";

static bool write_probe(int folder)
{
    int file = disk_open(folder, probe_name, DISK_WRITE);
    if (file < 0)
        return false;
    const struct span byte = {"\0", 1};
    bool works = disk_write(file, 0, &byte, 1);
    /* Only a sync is sure to reach the disk, since a read may come from the cache. */
    if (works)
        works = disk_sync(file);
    disk_close(&file);
    return works;
}

static bool read_probe(int folder)
{
    int file = disk_open(folder, probe_name, DISK_READ);
    if (file < 0)
        return false;
    char byte;
    bool works = disk_read(file, 0, &byte, 1) == 1;
    disk_close(&file);
    return works;
}

bool read_fault_probe(int folder)
{
    bool works = write_probe(folder);
    if (works)
        works = read_probe(folder);
    int cause = errno;
    disk_remove(folder, probe_name);
    errno = cause;
    return works;
}

static bool disk_works(int folder)
{
    if (read_fault_probe(folder))
        return true;
    /* A read-only or full disk is no sign of a missing card, and waiting would not help. */
    return errno == EROFS || errno == ENOSPC;
}

void read_fault_note(struct read_fault *fault, uint32_t file, int folder)
{
    int cause = errno;
    int64_t now_ms = clock_uptime_ms();
    if (read_fault_is_elsewhere())
        return;
    if (!fault->since_ms || fault->file != file || now_ms - fault->last_ms > NEW_FAULT_AFTER_MS)
        *fault = (struct read_fault){.file = file, .since_ms = now_ms};
    else if (now_ms - fault->since_ms >= DAMAGE_AFTER_MS)
        fault->is_damage = disk_works(folder);
    fault->last_ms = now_ms;
    errno = cause;
}

bool read_fault_is_damage(const struct read_fault *fault, uint32_t file)
{
    return fault->is_damage && fault->file == file;
}
