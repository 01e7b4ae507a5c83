#include "platform/folder.h"

#include "platform/disk.h"
#include "platform/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <time.h>
#include <unistd.h>

/* Not getgrnam(), which would be all that links stdio's files in: 3 KiB. */
bool folder_find_group(const char *name, gid_t *group)
{
    int64_t number;
    struct buffer text = {0};
    bool is_found = span_to_number(span_of(name), &number);
    if (!is_found)
        file_read("/etc/group", 1 << 20, &text);
    for (struct span rest = buffer_span(&text); rest.size && !is_found;) {
        struct span line = span_cut(&rest, '\n');
        is_found = span_is(span_cut(&line, ':'), name);
        span_cut(&line, ':');
        is_found = is_found && span_to_number(span_cut(&line, ':'), &number);
    }
    buffer_free(&text);
    *group = is_found ? (gid_t)number : FOLDER_NO_GROUP;
    return is_found && number < FOLDER_NO_GROUP;
}

int folder_open(const char *path)
{
    return disk_open_folder(AT_FDCWD, path);
}

static bool make_durably(int parent, const char *name, mode_t mode)
{
    if (mkdirat(parent, name, mode) != 0)
        return errno == EEXIST;
    int made = disk_open_folder(parent, name);
    int above = made >= 0 ? disk_open_folder(made, "..") : -1;
    bool durable = above >= 0 && fchmod(made, mode) == 0 && disk_sync_folder(above);
    disk_close(&above);
    disk_close(&made);
    return durable;
}

bool folder_make_parents(const char *path)
{
    char *partial = strdup(path);
    bool made = partial != NULL;
    for (char *slash = partial; made && (slash = strchr(slash + 1, '/')) && slash[1];) {
        *slash = '\0';
        made = make_durably(AT_FDCWD, partial, 0755);
        *slash = '/';
    }
    free(partial);
    return made;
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
    return (status.st_mode & 07777) == mode || fchmodat(parent, name, mode, 0) == 0 ||
           errno == EROFS;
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

bool folder_lock(int folder)
{
    for (int tries = 0; flock(folder, LOCK_EX | LOCK_NB) != 0; tries++) {
        if (errno != EWOULDBLOCK || tries == 40)
            return false;
        nanosleep(&(struct timespec){.tv_nsec = 50000000}, NULL);
    }
    return true;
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

int folder_watch(const char *path)
{
    int watch = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (watch >= 0 && inotify_add_watch(watch, path, IN_MOVED_TO) < 0)
        disk_close(&watch);
    return watch;
}

void folder_watch_clear(int watch)
{
    char events[512];
    while (read(watch, events, sizeof events) > 0)
        continue;
}
