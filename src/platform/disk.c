#include "platform/disk.h"

#include "platform/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/vfs.h>
#include <time.h>
#include <unistd.h>

bool disk_make_folder(int parent, const char *name)
{
    if (mkdirat(parent, name, 0755) != 0)
        return errno == EEXIST;
    /* Whatever the umask: a sender that may enter the parent adds up the sizes in here. */
    return fchmodat(parent, name, 0755, 0) == 0;
}

int disk_open_folder(int parent, const char *name)
{
    return openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

struct disk_listing *disk_listing_open(int folder)
{
    int fd = disk_open_folder(folder, ".");
    if (fd < 0)
        return NULL;
    DIR *listing = fdopendir(fd);
    if (!listing)
        file_close(&fd);
    return (struct disk_listing *)listing;
}

const char *disk_listing_next(struct disk_listing *listing)
{
    for (;;) {
        /* Only errno tells a failure of readdir() from the end of the folder. */
        errno = 0;
        const struct dirent *entry = readdir((DIR *)listing);
        if (!entry)
            return NULL;
        if (entry->d_name[0] != '.')
            return entry->d_name;
    }
}

void disk_listing_close(struct disk_listing **listing)
{
    int cause = errno;
    if (*listing)
        closedir((DIR *)*listing);
    *listing = NULL;
    errno = cause;
}

bool disk_list(int folder, void (*visit)(void *context, const char *name), void *context)
{
    struct disk_listing *listing = disk_listing_open(folder);
    if (!listing)
        return false;
    const char *name;
    while ((name = disk_listing_next(listing)) != NULL)
        visit(context, name);
    disk_listing_close(&listing);
    return errno == 0;
}

bool disk_lock(int folder, int patience_ms)
{
    const int pause_ms = 2;
    const struct timespec pause = {.tv_nsec = pause_ms * 1000000L};
    for (int waited_ms = 0;; waited_ms += pause_ms) {
        if (flock(folder, LOCK_EX | LOCK_NB) == 0)
            return true;
        if (errno != EWOULDBLOCK || waited_ms >= patience_ms)
            return false;
        nanosleep(&pause, NULL);
    }
}

void disk_unlock(int folder)
{
    flock(folder, LOCK_UN);
}

uid_t disk_owner_of_new_files(int folder)
{
    return geteuid() == 0 ? disk_examine(folder, "").owner : geteuid();
}

bool disk_sync_folder(int folder)
{
    return fsync(folder) == 0;
}

static int open_flags(enum disk_access access)
{
    switch (access) {
    case DISK_WRITE:
    case DISK_WRITE_SHARED:
    case DISK_WRITE_PUBLIC:
        return O_WRONLY | O_CREAT;
    case DISK_AMEND:
        return O_WRONLY;
    case DISK_READ:
    case DISK_READ_FOREIGN:
        break;
    }
    return O_RDONLY;
}

static bool prepare_opened(int fd, enum disk_access access)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return false;
    if (access == DISK_WRITE_SHARED && fchmod(fd, 0640) != 0)
        return false;
    if (access == DISK_WRITE_PUBLIC && fchmod(fd, 0644) != 0)
        return false;
    bool refuses_links = access == DISK_READ_FOREIGN || access == DISK_AMEND;
    if (!S_ISREG(status.st_mode) || (refuses_links && status.st_nlink > 1)) {
        errno = ELOOP;
        return false;
    }
    return true;
}

int disk_open(int folder, const char *name, enum disk_access access)
{
    int fd = openat(folder, name, open_flags(access) | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
    if (fd < 0)
        return -1;
    if (!prepare_opened(fd, access))
        file_close(&fd);
    return fd;
}

int64_t disk_size(int fd, const char *name)
{
    struct stat status;
    if (fstatat(fd, name, &status, AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW) != 0)
        return -1;
    return status.st_size;
}

struct disk_facts disk_examine(int fd, const char *name)
{
    struct stat status;
    if (fstatat(fd, name, &status, AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW) != 0)
        return (struct disk_facts){.owner = DISK_NO_OWNER};
    return (struct disk_facts){
        .size_bytes = (uint64_t)status.st_size,
        .used_bytes = (uint64_t)status.st_blocks * 512,
        .owner = status.st_uid,
    };
}

ssize_t disk_read(int file, uint64_t offset, void *bytes, size_t size)
{
    size_t done = 0;
    while (done < size) {
        ssize_t got = pread(file, (char *)bytes + done, size - done, (off_t)(offset + done));
        if (got < 0)
            return -1;
        if (got == 0)
            break;
        done += (size_t)got;
    }
    return (ssize_t)done;
}

bool disk_write(int file, uint64_t offset, const struct span *parts, size_t count)
{
    struct iovec vector[4];
    for (size_t i = 0; i < count; i++)
        vector[i] = (struct iovec){.iov_base = (void *)parts[i].data, .iov_len = parts[i].size};

    for (size_t first = 0; first < count;) {
        ssize_t result = pwritev(file, vector + first, (int)(count - first), (off_t)offset);
        if (result < 0)
            return false;
        size_t written = (size_t)result;
        offset += written;
        while (first < count && written >= vector[first].iov_len) {
            written -= vector[first].iov_len;
            first++;
        }
        if (first < count) {
            vector[first].iov_base = (char *)vector[first].iov_base + written;
            vector[first].iov_len -= written;
        }
    }
    return true;
}

bool disk_truncate(int file, uint64_t size)
{
    return ftruncate(file, (off_t)size) == 0;
}

uint64_t disk_free_bytes(int folder)
{
    struct statfs system;
    if (fstatfs(folder, &system) != 0 || !system.f_blocks)
        return UINT64_MAX;
    return (uint64_t)system.f_bavail * (uint64_t)system.f_bsize;
}

bool disk_overwrites_cheaply(int file)
{
    const uint32_t ext4_magic = 0xEF53;
    struct statfs system;
    return fstatfs(file, &system) == 0 && (uint32_t)system.f_type == ext4_magic;
}

bool disk_sync(int file)
{
    struct stat status;
    if (fdatasync(file) != 0 || fstat(file, &status) != 0)
        return false;
    if (status.st_nlink == 0) {
        errno = ENOENT;
        return false;
    }
    return true;
}

bool disk_rename(int folder, const char *from, const char *to)
{
    return renameat(folder, from, folder, to) == 0;
}

bool disk_remove(int folder, const char *name)
{
    return unlinkat(folder, name, 0) == 0;
}

void disk_close(int *fd)
{
    file_close(fd);
}
