/* Creates folders, and sets who may use them. A call that fails returns -1 or
 * false, and sets errno. */
#ifndef TARRY_PLATFORM_FOLDER_H
#define TARRY_PLATFORM_FOLDER_H

#include <stdbool.h>
#include <sys/types.h>

#define FOLDER_NO_GROUP ((gid_t)-1)

/* Finds a group by its name or number. */
bool folder_find_group(const char *name, gid_t *group);

int folder_open(const char *path);
/* Makes, durably, each missing folder on the way to `path`, but not `path` itself. */
bool folder_make_parents(const char *path);
/* Makes the folder durably, unless it exists, and then gives it `group` and `mode`. With
 * FOLDER_NO_GROUP, only the owner's part of `mode` is used. A folder that belongs to another user
 * is left as it is. */
bool folder_prepare(int parent, const char *name, mode_t mode, gid_t group);
/* If root has made an entry in another user's folder, this gives the entry to that user. */
void folder_hand_over(int folder, const char *name);
/* Whether the entry's time of last change is more than a minute from now. It may be in the future,
 * if the clock has been stepped back. */
bool folder_entry_is_stale(int folder, const char *name);

/* Whether this process runs as root, and another user owns the folder. */
bool folder_is_not_roots(int folder);
bool folder_is_in_ram(int folder);
bool folder_is_removed(int folder);

#endif
