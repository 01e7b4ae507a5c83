#include "state/state_dir.h"

#include "platform/disk.h"
#include "platform/file.h"
#include "platform/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

/* The version is in the name of an empty file, where no flipped bit of data can change it. */
#define FORMAT_PREFIX "format-"
#define FORMAT_FILE FORMAT_PREFIX "1"

enum {
    FORMAT_VERSION = 1,
    /* An agent that is stopping lets go of the folder within this time. */
    LOCK_PATIENCE_MS = 2000,
    GROUP_MAY_LOOK = 0750,
    /* New files get the group, and a member can remove only its own. */
    GROUP_MAY_ADD = 03770,
};

static void keep_newest_format(void *context, const char *name)
{
    int64_t *newest = context;
    int64_t version;
    struct span text = span_of(name);
    if (span_starts_with(text, FORMAT_PREFIX) &&
        span_to_number(span_after(text, sizeof FORMAT_PREFIX - 1), &version) && version > *newest)
        *newest = version;
}

static bool mark_format(int root)
{
    int file = disk_open(root, FORMAT_FILE, DISK_WRITE);
    if (file < 0)
        return false;
    disk_close(&file);
    return disk_sync_folder(root);
}

static bool prepare(const struct state_dir *state, const char *path, enum state_use use,
                    bool is_marked)
{
    if (!folder_prepare(AT_FDCWD, path, GROUP_MAY_LOOK, state->group) ||
        !folder_prepare(state->root, "drop", GROUP_MAY_ADD, state->group))
        return false;
    if (use == STATE_FOR_SENDER) {
        folder_hand_over(state->root, "drop");
        return true;
    }
    if (!is_marked && !mark_format(state->root))
        return false;
    return folder_prepare(state->root, "spool", GROUP_MAY_LOOK, state->group);
}

static bool may_create(enum state_use use)
{
    return use == STATE_FOR_AGENT || use == STATE_FOR_SENDER;
}

static bool open_root(struct state_dir *state, const char *path, enum state_use use)
{
    state->root = folder_open(path);
    if (state->root >= 0)
        return true;
    if (errno != ENOENT || !may_create(use))
        return false;
    if (!folder_make_parents(path))
        return false;
    if (!folder_prepare(AT_FDCWD, path, GROUP_MAY_LOOK, state->group))
        return false;
    state->root = folder_open(path);
    return state->root >= 0;
}

static bool lock_root(const struct state_dir *state, const char *path, struct error *error)
{
    if (disk_lock(state->root, LOCK_PATIENCE_MS))
        return true;
    if (errno == EWOULDBLOCK)
        return FAIL(error, ERROR_TRY_LATER, "another agent is running on the state folder %s",
                    path);
    return FAIL_ERRNO(error, ERROR_IO, "cannot lock the state folder %s", path);
}

static bool open_subfolders(struct state_dir *state, const char *path, enum state_use use,
                            bool is_marked, struct error *error)
{
    state->drop = disk_open_folder(state->root, "drop");
    bool must_prepare = use == STATE_FOR_AGENT || (use == STATE_FOR_SENDER && state->drop < 0);
    if (must_prepare && !prepare(state, path, use, is_marked))
        return FAIL_ERRNO(error, ERROR_CANNOT_CREATE, "cannot prepare the state folder %s", path);
    if (state->drop < 0)
        state->drop = disk_open_folder(state->root, "drop");
    state->spool = disk_open_folder(state->root, "spool");

    bool lacks_drop = state->drop < 0 && may_create(use);
    bool lacks_spool = state->spool < 0 && use == STATE_FOR_AGENT;
    if (lacks_drop || lacks_spool)
        return FAIL_ERRNO(error, ERROR_CANNOT_CREATE, "cannot open the folders in %s", path);
    return true;
}

bool state_dir_find_group(const struct config *config, gid_t *group, struct error *error)
{
    *group = FOLDER_NO_GROUP;
    if (config->group && !folder_find_group(config->group, group))
        return FAIL(error, ERROR_CONFIG, "%s: [agent] group: there is no group '%s'", config->path,
                    config->group);
    return true;
}

bool state_dir_open(struct state_dir *state, const struct config *config, enum state_use use,
                    struct error *error)
{
    const char *path = config->state_dir;
    *state = (struct state_dir){.root = -1, .spool = -1, .drop = -1, .group = FOLDER_NO_GROUP};
    if (!state_dir_find_group(config, &state->group, error))
        return false;
    if (!open_root(state, path, use)) {
        if (errno == ENOENT && !may_create(use))
            return true;
        return FAIL_ERRNO(error, ERROR_CANNOT_CREATE, "cannot open the state folder %s", path);
    }

    int64_t version = 0;
    if (!disk_list(state->root, keep_newest_format, &version))
        return FAIL_ERRNO(error, ERROR_IO, "cannot read the state folder %s", path);
    if (version > FORMAT_VERSION)
        return FAIL(error, ERROR_BAD_DATA,
                    "the state folder %s has format %" PRId64 ", from a newer tarry; this one "
                    "reads up to %d",
                    path, version, FORMAT_VERSION);
    /* The folder's owner could not read the files that an agent run as root would leave there. */
    if (use == STATE_FOR_AGENT && folder_is_not_roots(state->root))
        return FAIL(error, ERROR_FORBIDDEN,
                    "the state folder %s is another user's: run the agent as that user", path);
    bool needs_lock = use == STATE_FOR_AGENT || use == STATE_FOR_AMENDING;
    if (needs_lock && !lock_root(state, path, error))
        return false;
    return open_subfolders(state, path, use, version == FORMAT_VERSION, error);
}

void state_dir_close(struct state_dir *state)
{
    disk_close(&state->drop);
    disk_close(&state->spool);
    disk_close(&state->root);
}

bool state_dir_has_had_agent(const struct config *config)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/spool", config->state_dir);
    return file_exists(path);
}
