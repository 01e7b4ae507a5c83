/* The files of the drop folder whose turns are next, and how far the import has come in each.
 * Several users' files can have turns in between each other's, so it merges them. It touches no
 * file. */
#ifndef TARRY_DROP_IMPORT_QUEUE_H
#define TARRY_DROP_IMPORT_QUEUE_H

#include "drop/drop_survey.h"

/* Where the import goes on in a file. */
struct import_place {
    uint64_t turn; /* no record from here on has a lower one */
    uint32_t offset;
    uint32_t index;
};

/* The importer fills these in. What lies between the file's `imported_count` and `reached` is in
 * the spool's open transaction. */
struct import_entry {
    struct drop_file file;
    struct import_place reached;
    uint32_t taken_count; /* of the records in that transaction. The others are lost to damage */
    bool is_removed;
};

/* A zeroed queue is empty. */
struct import_queue {
    struct import_entry *entries;
    size_t count;
    size_t first;        /* all before it are removed */
    bool has_more_files; /* in the folder, after these */
};

/* Replaces the files with those of a survey, and keeps the progress of any that were here. Where
 * that is more than a name says, it takes the difference off `*message_count`. */
bool import_queue_fill(struct import_queue *queue, const struct drop_survey *survey,
                       uint64_t *message_count, struct error *error);
void import_queue_free(struct import_queue *queue);

/* Returns the file that has the next turn, and the last turn that it may go up to. It returns NULL
 * if the queue has to be filled before that can be known. */
struct import_entry *import_queue_next(const struct import_queue *queue, uint64_t *last_turn);
/* Moves `first` past the files that are removed. */
void import_queue_advance(struct import_queue *queue);
/* Takes an entry back to what is durably imported. */
void import_entry_rewind(struct import_entry *entry);

#endif
