/* Folders by path, and who may use them. Failures return -1 or false, and set errno. */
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
/* Makes the folder, durably, unless it exists. Then gives it `group` and `mode`, or with no group
 * the owner's part of `mode`. A folder of another user's is left as it is. */
bool folder_prepare(int parent, const char *name, mode_t mode, gid_t group);
/* Gives an entry of the folder to the folder's owner, if root made it for another user. */
void folder_hand_over(int folder, const char *name);
/* Whether nothing has written to it for a minute, or it is from before a step of the clock. */
bool folder_entry_is_stale(int folder, const char *name);

/* Takes a lock that ends with the process. Fails with EWOULDBLOCK if another keeps it for 2 s. */
bool folder_lock(int folder);
/* Whether this is root, and another user owns the folder. */
bool folder_is_not_roots(int folder);
bool folder_is_in_ram(int folder);
bool folder_is_removed(int folder);

/* Returns a descriptor that is readable once a file has been renamed into the folder. */
int folder_watch(const char *path);
void folder_watch_clear(int watch);

#endif
