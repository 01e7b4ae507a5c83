#include "platform/change_watch.h"

#include <limits.h>
#include <stdalign.h>
#include <stdint.h>
#include <sys/inotify.h>
#include <unistd.h>

int change_watch_open(void)
{
    return inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
}

bool change_watch_add(int watch, const char *path, enum change_kind kind)
{
    /* IN_DELETE_SELF is of no use here: it waits until the last descriptor is closed. */
    static const uint32_t masks[] = {
        [CHANGE_ENTRY_ARRIVES] = IN_MOVED_TO,
        [CHANGE_ENTRY_LEAVES] = IN_DELETE | IN_MOVED_FROM,
        [CHANGE_MOVES] = IN_MOVE_SELF,
        [CHANGE_IS_UNLINKED] = IN_ATTRIB,
    };
    return inotify_add_watch(watch, path, masks[kind] | IN_MASK_ADD) >= 0;
}

bool change_watch_read(int watch, change_visitor *visit, void *context)
{
    alignas(struct inotify_event) char events[2 * (sizeof(struct inotify_event) + NAME_MAX + 1)];
    bool has_changes = false;
    ssize_t size;
    while ((size = read(watch, events, sizeof events)) > 0) {
        has_changes = true;
        for (size_t at = 0; at < (size_t)size;) {
            const struct inotify_event *event = (const void *)(events + at);
            const struct change change = {
                .name = event->len ? event->name : "",
                .is_folder = (event->mask & IN_ISDIR) != 0,
            };
            visit(context, &change);
            at += sizeof *event + event->len;
        }
    }
    return has_changes;
}
