/* All that storage asks of a file system, so that a test can put a simulated disk in its place.
 * Folders and files are descriptors. Failures return -1 or false, and set errno. */
#ifndef TARRY_PLATFORM_DISK_H
#define TARRY_PLATFORM_DISK_H

#include "base/span.h"

#include <sys/types.h>

enum disk_access {
    DISK_READ,
    DISK_READ_FOREIGN, /* fails with ELOOP if it has a second name, which might be a secret's */
    DISK_AMEND,        /* writes to one that exists, and has no second name */
    DISK_WRITE,        /* creates it, for its owner alone */
    DISK_WRITE_SHARED, /* creates it, and lets the folder's group read it */
};

bool disk_make_folder(int parent, const char *name);
int disk_open_folder(int parent, const char *name);
/* Calls `visit` with each name in the folder, in no order. */
bool disk_list(int folder, void (*visit)(void *context, const char *name), void *context);
/* Makes the creations, renamings and removals in the folder durable. */
bool disk_sync_folder(int folder);

/* Opens only a regular file: anything else fails with ELOOP. */
int disk_open(int folder, const char *name, enum disk_access access);
/* The size of `name` in the folder `fd`, or with an empty name the size of the file `fd`. */
int64_t disk_size(int fd, const char *name);
ssize_t disk_read(int file, uint64_t offset, void *bytes, size_t size);
/* Writes all of at most 4 parts, one after the other. */
bool disk_write(int file, uint64_t offset, const struct span *parts, size_t count);
bool disk_truncate(int file, uint64_t size);
/* Makes the contents durable. Fails if the file has been removed meanwhile. */
bool disk_sync(int file);
bool disk_rename(int folder, const char *from, const char *to);
bool disk_remove(int folder, const char *name);

/* Closes `*fd` unless it is -1, and makes it -1. Keeps errno. */
void disk_close(int *fd);

#endif
