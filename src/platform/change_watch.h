/* Tells of changes to files and folders as they happen, so that nothing has to poll for them. A
 * call that fails returns -1 or false, and sets errno. */
#ifndef TARRY_PLATFORM_CHANGE_WATCH_H
#define TARRY_PLATFORM_CHANGE_WATCH_H

#include <stdbool.h>

enum change_kind {
    CHANGE_ENTRY_ARRIVES, /* something is renamed into the folder, or within it */
    CHANGE_ENTRY_LEAVES,  /* something in the folder is removed or renamed */
    CHANGE_MOVES,         /* the file or folder itself is renamed */
    CHANGE_IS_UNLINKED,   /* the file is removed. A change of its mode looks the same */
};

struct change {
    const char *name; /* of the entry; empty if the change is not to an entry */
    bool is_folder;
};

typedef void change_visitor(void *context, const struct change *change);

/* Returns a descriptor that is readable while there are changes to read. */
int change_watch_open(void);
bool change_watch_add(int watch, const char *path, enum change_kind kind);
/* Visits the changes since the last call, and returns whether there were any. */
bool change_watch_read(int watch, change_visitor *visit, void *context);

#endif
