/* Reads and writes files and streams outside tarry's own storage. A call that fails returns -1 or
 * false, and sets errno. */
#ifndef TARRY_PLATFORM_FILE_H
#define TARRY_PLATFORM_FILE_H

#include "base/buffer.h"

#include <errno.h>
#include <sys/types.h>

bool file_exists(const char *path);
/* Whether this user lacks the permission to read the file. */
bool file_is_forbidden(const char *path);
int file_open(const char *path);
/* Opens a file without ever blocking. A pipe, a device or a folder fails with FILE_NOT_REGULAR. */
int file_open_regular(const char *path);
#define FILE_NOT_REGULAR ESPIPE
/* Whether the path exists, and is not a regular file. */
bool file_is_special(const char *path);
/* Opens a file of any kind, even a socket, but only for file_is_at(). */
int file_pin(const char *path);
/* Whether the path still leads to the file or folder that is open as `fd`. */
bool file_is_at(int fd, const char *path);

/* Adds up to `count` bytes to `out` with one read. Returns how many: 0 at the end, or -1. */
ssize_t file_read_some(int fd, size_t count, struct buffer *out);
/* Adds everything up to the end, with a NUL after it. Fails with EFBIG past `limit_bytes`. */
bool file_read_rest(int fd, size_t limit_bytes, struct buffer *out);
bool file_read(const char *path, size_t limit_bytes, struct buffer *out);

/* It waits for the reader, even if another process has made the stream non-blocking. */
bool file_write_all(int fd, struct span bytes);
/* Closes `*fd` unless it is -1, and makes it -1. Keeps errno. */
void file_close(int *fd);

/* Closes every descriptor from `lowest` up, except `kept`. A forked child that runs no other
 * program calls this, so that it does not hold on to the agent's locks and sockets. */
void file_close_others(int lowest, int kept);

#endif
