/* The file system calls that storage uses. They are all here so that a test can replace them with a
 * simulated disk. Folders and files are passed as descriptors. A call that fails returns -1 or
 * false, and sets errno. */
#ifndef TARRY_PLATFORM_DISK_H
#define TARRY_PLATFORM_DISK_H

#include "base/span.h"

#include <sys/types.h>

enum disk_access {
    DISK_READ,
    /* Reads another user's file. A hard link fails with ELOOP, since it might lead to a secret. */
    DISK_READ_FOREIGN,
    /* Writes to a file that exists. A hard link fails with ELOOP. */
    DISK_AMEND,
    /* Writes to a file, and creates it if needed, for its owner alone. */
    DISK_WRITE,
    /* Writes like DISK_WRITE, and lets the file's group read it. */
    DISK_WRITE_SHARED,
    /* Writes like DISK_WRITE, and lets all read it who may enter its folder. */
    DISK_WRITE_PUBLIC,
};

#define DISK_NO_OWNER ((uid_t)-1)

struct disk_facts {
    uint64_t size_bytes;
    uint64_t used_bytes; /* in the blocks that the file has been given */
    uid_t owner;
};

struct disk_listing;

bool disk_make_folder(int parent, const char *name);
int disk_open_folder(int parent, const char *name);
/* Calls `visit` with each name in the folder that does not start with a dot, in any order. */
bool disk_list(int folder, void (*visit)(void *context, const char *name), void *context);
/* These give the same names one at a time. After the last comes NULL, with an errno of 0. */
struct disk_listing *disk_listing_open(int folder);
const char *disk_listing_next(struct disk_listing *listing);
/* Closes `*listing` unless it is NULL, and makes it NULL. Keeps errno. */
void disk_listing_close(struct disk_listing **listing);
/* Locks the folder until it is unlocked or closed. It fails with EWOULDBLOCK if another process
 * holds the lock for that long. */
bool disk_lock(int folder, int patience_ms);
void disk_unlock(int folder);
/* Returns this process's user. For root it returns the folder's owner: see folder_hand_over(). */
uid_t disk_owner_of_new_files(int folder);
/* Makes the creations, renamings and removals in the folder durable. */
bool disk_sync_folder(int folder);

/* Opens only a regular file: anything else fails with ELOOP. */
int disk_open(int folder, const char *name, enum disk_access access);
/* Returns the size of the file `name` in the folder `fd`. If `name` is empty, `fd` is the file. */
int64_t disk_size(int fd, const char *name);
/* Tells more of the same file. If that fails, the file is empty and has DISK_NO_OWNER. */
struct disk_facts disk_examine(int fd, const char *name);
ssize_t disk_read(int file, uint64_t offset, void *bytes, size_t size);
/* Writes up to 4 parts in full, one after the other. */
bool disk_write(int file, uint64_t offset, const struct span *parts, size_t count);
bool disk_truncate(int file, uint64_t size);
/* Returns how much more the folder's file system takes, or UINT64_MAX if it does not say. */
uint64_t disk_free_bytes(int folder);
/* Whether the file's file system writes less to sync bytes that replace others than to sync bytes
 * that make the file longer. That is false of those that never write in place, such as UBIFS. */
bool disk_overwrites_cheaply(int file);
/* Makes the contents durable. Fails if the file has been removed meanwhile. */
bool disk_sync(int file);
bool disk_rename(int folder, const char *from, const char *to);
bool disk_remove(int folder, const char *name);

/* Closes `*fd` unless it is -1, and makes it -1. Keeps errno. */
void disk_close(int *fd);

#endif
