/* The drop folder is where senders leave messages while the agent is down. This module reads and
 * makes the names of its files.
 *
 * Each group of messages has a turn, which is its place in the order of import. A file has groups
 * of one user, and its name says all that is committed: the turns, the number of records, and how
 * many of them are imported. A rename is therefore the one step that changes a file, and of two
 * processes that try it at once, only one succeeds.
 *
 * The records' salt is the CRC-32 of the name, so each new name is chosen to have the same CRC-32
 * as the last. See docs/storage-format.md. */
#ifndef TARRY_DROP_DROP_FILE_H
#define TARRY_DROP_DROP_FILE_H

#include <stdbool.h>
#include <stdint.h>

#define DROP_LAST_TURN UINT64_C(999999999999)

enum {
    DROP_NAME_BYTES = 44,
    DROP_MAX_TURN_SPAN = 0xFFFF,
    /* The turns of a file may reach into those of later files, but only of fewer than this many. */
    DROP_MERGE_WIDTH = 16,
    /* Whoever holds the lock on the folder for longer than this is taken to be stuck. */
    DROP_LOCK_PATIENCE_MS = 1000,
};

struct drop_file {
    /* These two identify the file, whatever its name. */
    uint64_t turn; /* of its first group */
    uint32_t salt;

    uint32_t turn_span; /* its last group's turn minus its first's */
    uint32_t count;
    uint32_t imported_count;
    uint32_t end_offset; /* where the next record goes; 0 if the file takes no more */
    char name[DROP_NAME_BYTES + 1];
};

/* Returns false for a name that no finished file has. */
bool drop_file_parse(const char *name, struct drop_file *file);
/* Orders files by their first turns. It returns 0 for two names of one file. */
int drop_file_compare(const struct drop_file *left, const struct drop_file *right);
/* Renames `from` to a name that says what the fields of `file` do, and stores that name in `file`.
 * The caller syncs the folder. A failure sets errno, which is ENOENT if `from` is out of date. */
bool drop_file_rename(int folder, const char *from, struct drop_file *file);
/* A failure sets errno in the same way. */
bool drop_file_remove(int folder, const struct drop_file *file);

#endif
