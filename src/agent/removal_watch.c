#include "agent/removal_watch.h"

#include "base/units.h"
#include "platform/change_watch.h"
#include "platform/clock.h"
#include "platform/file.h"
#include "platform/folder.h"
#include "platform/local_socket.h"
#include "platform/supervisor.h"
#include "runtime/report.h"

#include <libgen.h>
#include <stdio.h>

enum {
    /* Making things again in the middle of `rm -r` would only make that fail. */
    SETTLE_MS = 300,
};

static bool watch_socket(const struct removal_watch *watch)
{
    const char *path = watch->config->socket;
    char copy[LOCAL_SOCKET_MAX_PATH_BYTES + 1];
    snprintf(copy, sizeof copy, "%s", path);
    /* The folder may be as busy as /tmp, so its other entries are not watched. */
    change_watch_add(watch->changes, dirname(copy), CHANGE_MOVES);
    return change_watch_add(watch->changes, path, CHANGE_IS_UNLINKED) &&
           change_watch_add(watch->changes, path, CHANGE_MOVES);
}

static bool watch_state_folder(const struct removal_watch *watch)
{
    const char *path = watch->config->state_dir;
    return change_watch_add(watch->changes, path, CHANGE_ENTRY_LEAVES) &&
           change_watch_add(watch->changes, path, CHANGE_MOVES);
}

void removal_watch_open(struct removal_watch *watch, const struct config *config,
                        const struct state_dir *state, struct local_server *server)
{
    *watch = (struct removal_watch){
        .config = config,
        .state = state,
        .server = server,
        .changes = change_watch_open(),
        /* Something may have been removed before the watch began. */
        .look_due_ms = 0,
    };
    if (watch->changes < 0 || !watch_state_folder(watch) || !watch_socket(watch)) {
        struct error error;
        error_set_errno(&error, ERROR_SYSTEM, "cannot watch the state folder and the socket");
        report("warning: %s", error.text);
    }
    watch->has_lost_subfolder = folder_is_removed(state->spool) || folder_is_removed(state->drop);
}

void removal_watch_close(struct removal_watch *watch)
{
    file_close(&watch->changes);
}

void removal_watch_watch(const struct removal_watch *watch, struct poller *poller)
{
    poller_watch(poller, watch->changes, POLLIN);
    poller_wake_by(poller, watch->look_due_ms);
}

static void note_change(void *context, const struct change *change)
{
    struct removal_watch *watch = context;
    if (change->is_folder && *change->name)
        watch->has_lost_subfolder = true;
    watch->look_due_ms = clock_uptime_ms() + SETTLE_MS;
}

/* Returns false if only a new start can bring the socket back. */
static bool restore_socket(struct removal_watch *watch)
{
    struct error error;
    if (local_server_listen(watch->server, &error)) {
        report("the socket %s was removed, and has been made again", watch->config->socket);
        trouble_log_end(&watch->troubles);
        backoff_reset(&watch->pause);
        watch_socket(watch);
        watch->look_due_ms = 0;
        return true;
    }
    trouble_log_add(&watch->troubles, &error);
    backoff_pause(&watch->pause, clock_uptime_ms(), MINUTE_MS);
    watch->look_due_ms = watch->pause.due_ms;
    /* The agent may not make a folder in /run, but systemd makes it for each start. With no such
     * help it is better to go on, and to take messages through the drop folder. */
    return !supervisor_is_present();
}

bool removal_watch_step(struct removal_watch *watch, const struct poller *poller)
{
    bool has_changes = poller_is_ready(poller, watch->changes) &&
                       change_watch_read(watch->changes, note_change, watch);
    bool is_due = clock_uptime_ms() >= watch->look_due_ms;
    if (!has_changes && !is_due)
        return true;

    /* A renamed folder would go on taking messages that no later start finds, so that cannot wait
     * for things to settle. */
    const char *path = watch->config->state_dir;
    if (!file_is_at(watch->state->root, path) || (is_due && watch->has_lost_subfolder)) {
        report("the state folder %s, or a folder in it, has been removed; starting again", path);
        return false;
    }
    if (!is_due)
        return true;
    watch->look_due_ms = INT64_MAX;
    return local_server_has_socket(watch->server) || restore_socket(watch);
}
