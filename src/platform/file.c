#include "platform/file.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

bool file_exists(const char *path)
{
    return access(path, F_OK) == 0;
}

bool file_is_forbidden(const char *path)
{
    return access(path, R_OK) != 0 && errno == EACCES;
}

int file_open(const char *path)
{
    return open(path, O_RDONLY | O_CLOEXEC);
}

bool file_is_special(const char *path)
{
    struct stat facts;
    return stat(path, &facts) == 0 && !S_ISREG(facts.st_mode);
}

int file_open_regular(const char *path)
{
    if (file_is_special(path)) {
        errno = FILE_NOT_REGULAR;
        return -1;
    }
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

int file_pin(const char *path)
{
    return open(path, O_PATH | O_CLOEXEC);
}

bool file_is_at(int fd, const char *path)
{
    struct stat opened;
    struct stat named;
    return fstat(fd, &opened) == 0 && stat(path, &named) == 0 && opened.st_dev == named.st_dev &&
           opened.st_ino == named.st_ino;
}

ssize_t file_read_some(int fd, size_t count, struct buffer *out)
{
    char *room = buffer_room(out, count);
    if (!room) {
        errno = ENOMEM;
        return -1;
    }
    ssize_t got = read(fd, room, count);
    if (got > 0)
        buffer_use_room(out, (size_t)got);
    return got;
}

bool file_read_rest(int fd, size_t limit_bytes, struct buffer *out)
{
    ssize_t got;
    while ((got = file_read_some(fd, 4096, out)) > 0) {
        if (out->size > limit_bytes) {
            errno = EFBIG;
            return false;
        }
    }
    if (got < 0)
        return false;
    /* The last read has made room and left it unused, so this cannot fail. */
    *buffer_room(out, 1) = '\0';
    return true;
}

bool file_read(const char *path, size_t limit_bytes, struct buffer *out)
{
    int fd = file_open(path);
    if (fd < 0)
        return false;
    bool complete = file_read_rest(fd, limit_bytes, out);
    file_close(&fd);
    return complete;
}

bool file_write_all(int fd, struct span bytes)
{
    while (bytes.size) {
        ssize_t written = write(fd, bytes.data, bytes.size);
        if (written >= 0)
            bytes = span_after(bytes, (size_t)written);
        else if (errno != EAGAIN)
            return false;
        else
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
    }
    return true;
}

void file_close(int *fd)
{
    int cause = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = cause;
}

void file_close_others(int lowest, int kept)
{
    /* All of the agent's own descriptors are below this number. */
    const int limit = 512;
    for (int fd = lowest; fd < limit; fd++)
        if (fd != kept)
            close(fd);
}
