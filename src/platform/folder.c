#include "platform/folder.h"

#include "platform/disk.h"
#include "platform/file.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <time.h>
#include <unistd.h>

bool folder_find_group(const char *name, gid_t *group)
{
    int64_t number;
    if (!span_to_number(span_of(name), &number)) {
        const struct group *entry = getgrnam(name);
        number = entry ? entry->gr_gid : FOLDER_NO_GROUP;
    }
    *group = number < FOLDER_NO_GROUP ? (gid_t)number : FOLDER_NO_GROUP;
    return *group != FOLDER_NO_GROUP;
}

int folder_open(const char *path)
{
    return disk_open_folder(AT_FDCWD, path);
}

static bool sync_parent(int folder)
{
    int parent = disk_open_folder(folder, "..");
    if (parent < 0)
        return false;
    bool is_synced = disk_sync_folder(parent);
    disk_close(&parent);
    return is_synced;
}

static bool make_durably(int parent, const char *name, mode_t mode)
{
    if (mkdirat(parent, name, mode) != 0)
        return errno == EEXIST;
    int made = disk_open_folder(parent, name);
    if (made < 0)
        return false;
    bool is_durable = false;
    if (fchmod(made, mode) == 0)
        is_durable = sync_parent(made);
    disk_close(&made);
    return is_durable;
}

/* Cuts `path` short at each slash in turn, and makes the folder that it then names. */
static bool make_each_parent(char *path)
{
    char *slash = strchr(path + 1, '/');
    while (slash && slash[1]) {
        *slash = '\0';
        if (!make_durably(AT_FDCWD, path, 0755))
            return false;
        *slash = '/';
        slash = strchr(slash + 1, '/');
    }
    return true;
}

bool folder_make_parents(const char *path)
{
    char *copy = strdup(path);
    if (!copy)
        return false;
    bool is_made = make_each_parent(copy);
    free(copy);
    return is_made;
}

bool folder_prepare(int parent, const char *name, mode_t mode, gid_t group)
{
    struct stat status;
    if (!make_durably(parent, name, 0700) || fstatat(parent, name, &status, 0) != 0)
        return false;
    if (!S_ISDIR(status.st_mode)) {
        errno = ENOTDIR;
        return false;
    }
    if (status.st_uid != geteuid())
        return true;
    if (group == FOLDER_NO_GROUP)
        mode &= S_IRWXU;
    else if (status.st_gid != group && fchownat(parent, name, (uid_t)-1, group, 0) != 0)
        return errno == EROFS;
    if ((status.st_mode & 07777) != mode && fchmodat(parent, name, mode, 0) != 0)
        return errno == EROFS;
    return true;
}

void folder_hand_over(int folder, const char *name)
{
    struct stat status;
    if (geteuid() == 0 && fstat(folder, &status) == 0 && status.st_uid != 0)
        (void)!fchownat(folder, name, status.st_uid, status.st_gid, AT_SYMLINK_NOFOLLOW);
}

bool folder_entry_is_stale(int folder, const char *name)
{
    struct stat status;
    return fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           llabs(status.st_mtime - time(NULL)) > 60;
}

bool folder_is_not_roots(int folder)
{
    struct stat status;
    return geteuid() == 0 && fstat(folder, &status) == 0 && status.st_uid != 0;
}

bool folder_is_in_ram(int folder)
{
    const uint32_t tmpfs_magic = 0x01021994;
    const uint32_t ramfs_magic = 0x858458F6;
    struct statfs system;
    return fstatfs(folder, &system) == 0 &&
           ((uint32_t)system.f_type == tmpfs_magic || (uint32_t)system.f_type == ramfs_magic);
}

bool folder_is_removed(int folder)
{
    struct stat status;
    return fstat(folder, &status) == 0 && status.st_nlink == 0;
}
