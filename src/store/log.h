/* An append-only queue of records in one folder, which survives a power cut at any moment.
 *
 * Records are numbered without gaps, so their count, and the count of those that damage has taken,
 * are differences of two numbers. Opening reads one segment, however long the backlog is. */
#ifndef TARRY_STORE_LOG_H
#define TARRY_STORE_LOG_H

#include "store/checkpoint.h"
#include "store/read_fault.h"
#include "store/segment.h"

/* The place before the record that has `index`. */
struct log_position {
    uint64_t index;
    uint32_t segment;
    uint32_t offset;
};

struct log_end {
    struct log_position position;
    uint64_t serial; /* the highest that any record up to here was given */
};

struct log {
    int parent;
    int folder; /* -1 until there is a first record */
    char name[28];

    struct log_position cursor; /* all before it is released */
    struct log_end synced;
    struct log_end written;
    uint64_t size_bytes;
    uint64_t tombstone_count; /* of records that are not released; never too high */
    uint64_t doubtful_below;  /* records before this index could not be synced on opening */
    uint64_t torn_bytes;      /* found after the last record on opening */

    struct segment last; /* none if the next record needs a new one */
    int last_file;
    bool entries_are_durable;
    int batch_errno; /* why records written since the last commit were thrown away */

    struct checkpoint checkpoint;
    bool unsaved;
    uint32_t oldest_segment;
    struct read_fault read_fault;
    int open_errno; /* while its folder cannot be read, it is empty and takes nothing */
};

/* Returns an empty log that has no folder. It can be read and closed, but not written. */
struct log log_empty(void);
/* Changes nothing on disk. A folder that does not exist is an empty log. It fails only where
 * read_fault_is_elsewhere(). */
bool log_open(struct log *log, int parent, const char *name, struct error *error);
/* Tries again if it has an `open_errno`, and tells whether it is open. */
bool log_reopen(struct log *log, struct error *error);
void log_close(struct log *log);

/* The durable records that are neither released nor struck out. */
uint64_t log_count(const struct log *log);
/* The place before the first record that is not released. */
struct log_position log_start(const struct log *log);
/* The place after the last durable record. */
struct log_position log_end(const struct log *log);
/* The place after the last record that was appended, whether or not it is durable. */
struct log_position log_written_end(const struct log *log);
/* The highest serial that any record has had. */
uint64_t log_last_serial(const struct log *log);

/* Writes one record, made of `head` and `body`, and not empty. It counts only after a commit. */
bool log_append(struct log *log, uint64_t serial, struct span head, struct span body,
                uint32_t segment_bytes, struct error *error);
/* Makes durable all that was appended since the last commit. If it fails, some of that is gone. */
bool log_commit(struct log *log, struct error *error);

/* Releases all before `position`, and is told whether any of that may be struck out. Until a save,
 * a power cut brings those records back. */
void log_release(struct log *log, struct log_position position, bool may_have_tombstones);
/* Replaces `payload` with the record that starts at a place, durable or not. Sets errno. */
bool log_fetch(const struct log *log, struct log_position place, struct segment_search *found,
               struct buffer *payload);
/* Durably strikes out the record at a place, so that readers pass over it. */
bool log_tombstone(struct log *log, struct log_position place, struct error *error);
/* The number of the oldest segment that has records, or 0. */
uint32_t log_oldest_segment(const struct log *log);
/* Releases that segment, of which `tombstone_count` records are struck out. Returns how many
 * records it had in all. */
uint64_t log_drop_oldest(struct log *log, uint64_t tombstone_count);

/* Throws away all from `position` on, and counts it as struck out. Nothing may await a commit. */
bool log_cut(struct log *log, struct log_position position);
/* Stores the cursor, and removes the segments behind it. An empty log also loses the segment that
 * it writes to, if that has `spent_bytes` or more. */
bool log_save(struct log *log, uint32_t spent_bytes, struct error *error);

#endif
