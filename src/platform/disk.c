#include "platform/disk.h"

#include "platform/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/uio.h>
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

bool disk_list(int folder, void (*visit)(void *context, const char *name), void *context)
{
    int fd = disk_open_folder(folder, ".");
    DIR *listing = fd >= 0 ? fdopendir(fd) : NULL;
    if (!listing) {
        file_close(&fd);
        return false;
    }
    const struct dirent *entry;
    while (errno = 0, (entry = readdir(listing)))
        if (entry->d_name[0] != '.')
            visit(context, entry->d_name);
    int cause = errno;
    closedir(listing);
    errno = cause;
    return cause == 0;
}

bool disk_sync_folder(int folder)
{
    return fsync(folder) == 0;
}

int disk_open(int folder, const char *name, enum disk_access access)
{
    int flags = access >= DISK_WRITE   ? O_WRONLY | O_CREAT
                : access == DISK_AMEND ? O_WRONLY
                                       : O_RDONLY;
    bool is_foreign = access == DISK_READ_FOREIGN || access == DISK_AMEND;
    int fd = openat(folder, name, flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
    if (fd < 0)
        return -1;
    struct stat status;
    if (fstat(fd, &status) != 0 || (access == DISK_WRITE_SHARED && fchmod(fd, 0640) != 0)) {
        file_close(&fd);
    } else if (!S_ISREG(status.st_mode) || (status.st_nlink > 1 && is_foreign)) {
        file_close(&fd);
        errno = ELOOP;
    }
    return fd;
}

int64_t disk_size(int fd, const char *name)
{
    struct stat status;
    if (fstatat(fd, name, &status, AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW) != 0)
        return -1;
    return status.st_size;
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
        vector[i] = (struct iovec){(void *)parts[i].data, parts[i].size};

    for (size_t first = 0; first < count;) {
        ssize_t result = pwritev(file, vector + first, (int)(count - first), (off_t)offset);
        if (result < 0)
            return false;
        size_t written = (size_t)result;
        offset += written;
        while (first < count && written >= vector[first].iov_len)
            written -= vector[first++].iov_len;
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

bool disk_sync(int file)
{
    struct stat status;
    if (fdatasync(file) != 0 || fstat(file, &status) != 0)
        return false;
    errno = ENOENT;
    return status.st_nlink > 0;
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
