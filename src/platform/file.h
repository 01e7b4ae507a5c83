/* Files and streams that tarry does not own. Failures set errno. */
#ifndef TARRY_PLATFORM_FILE_H
#define TARRY_PLATFORM_FILE_H

#include "base/buffer.h"

#include <errno.h>
#include <sys/types.h>

bool file_exists(const char *path);
/* Whether this user lacks the permission to read it. */
bool file_is_forbidden(const char *path);
int file_open(const char *path);
/* Never waits. It fails with FILE_NOT_REGULAR for a pipe, a device or a folder. */
int file_open_regular(const char *path);
#define FILE_NOT_REGULAR ESPIPE
/* Whether it exists, and is no regular file. */
bool file_is_special(const char *path);

/* Adds up to `count` bytes to `out` with one read. Returns how many: 0 at the end, or -1. */
ssize_t file_read_some(int fd, size_t count, struct buffer *out);
/* Adds everything up to the end, with a NUL after it. Fails with EFBIG past `limit_bytes`. */
bool file_read_rest(int fd, size_t limit_bytes, struct buffer *out);
bool file_read(const char *path, size_t limit_bytes, struct buffer *out);

bool file_write_all(int fd, struct span bytes);
/* Closes `*fd` unless it is -1, and makes it -1. Keeps errno. */
void file_close(int *fd);

/* For a child that runs no other program, and must not keep a lock or a socket of the agent's. */
void file_close_others(int lowest, int kept);

#endif
