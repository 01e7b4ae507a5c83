/* A log is an append-only queue of records in one folder. It survives a power cut at any moment.
 *
 * The records are kept in files called segments. Each record has an index, and the indexes have no
 * gaps, so counting records, even those lost to damage, is a subtraction. Opening a log reads only
 * its newest segment, however long the backlog is.
 *
 * The owner releases records from the front once it is done with them, and the cursor marks the
 * first record that is not released. A record further back is deleted by turning it into a
 * tombstone, which keeps its place but is skipped by readers. The owner also gives each record a
 * serial, a number whose highest value the log remembers. See docs/storage-format.md. */
#ifndef TARRY_STORE_LOG_H
#define TARRY_STORE_LOG_H

#include "store/checkpoint.h"
#include "store/read_fault.h"
#include "store/segment.h"

enum {
    /* No record starts at or after this offset, so a search after damage ends here, however large
     * the segment's last record is. */
    LOG_MAX_SEGMENT_BYTES = 512 * 1024,
};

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

    struct log_position cursor; /* everything before it is released */
    struct log_end synced;
    struct log_end written;
    uint64_t size_bytes;      /* of the segments, with any zeros */
    uint64_t tombstone_count; /* tombstones after the cursor; never too high */
    uint64_t doubtful_below;  /* records before this index could not be synced on opening */
    uint64_t torn_bytes;      /* found after the last record on opening */

    struct segment last; /* the segment being written; zeroed if the next record needs a new one */
    int last_file;
    uint32_t zeros_end; /* the offset up to which `last` was filled with zeros, or 0 */
    bool entries_are_durable;
    int commit_errno; /* why records written since the last commit were thrown away */

    struct checkpoint checkpoint;
    bool unsaved;
    uint32_t oldest_segment;
    struct read_fault read_fault;
    int open_errno; /* why the folder cannot be read; meanwhile the log is empty and read-only */
};

/* Returns an empty log that has no folder. It can be read and closed, but not written. */
struct log log_empty(void);
/* Opens a log, and changes nothing on disk. A folder that does not exist is an empty log. A folder
 * that cannot be read sets `open_errno`, and counts as a failure only if
 * read_fault_is_elsewhere(). */
bool log_open(struct log *log, int parent, const char *name, struct error *error);
/* Tries again to open a log that has an `open_errno`. Returns whether the log is open. */
bool log_reopen(struct log *log, struct error *error);
void log_close(struct log *log);

/* Returns the number of durable records that are neither released nor tombstones. */
uint64_t log_count(const struct log *log);
/* The place before the first record that is not released. */
struct log_position log_start(const struct log *log);
/* The place after the last durable record. */
struct log_position log_end(const struct log *log);
/* The place after the last record that was appended, whether or not it is durable. */
struct log_position log_written_end(const struct log *log);
/* The highest serial that any record has had. */
uint64_t log_last_serial(const struct log *log);

/* A reader calls this when it cannot read a segment, with errno still set. It keeps errno. */
void log_note_read_failure(struct log *log, uint32_t segment);
/* Whether reads of the segment have failed for so long that readers should skip what they cannot
 * read. See store/read_fault.h. */
bool log_segment_is_damaged(const struct log *log, uint32_t segment);

/* Writes one record, which is `head` followed by `body` and must not be empty. The record counts
 * only after a commit. A new segment is started once the last has `segment_bytes`, or
 * LOG_MAX_SEGMENT_BYTES. */
bool log_append(struct log *log, uint64_t serial, struct span head, struct span body,
                uint32_t segment_bytes, struct error *error);
/* Makes everything durable that was appended since the last commit. If it fails, some of those
 * records are lost. */
bool log_commit(struct log *log, struct error *error);

/* Fills the segment being written with zeros up to that offset, if that makes the syncs of later
 * records cheaper on this disk. A record must be waiting for a commit. A failure does no harm. */
void log_preallocate(struct log *log, uint32_t zeros_end);
/* Gives back the room that the zeros take. */
void log_trim(struct log *log);

/* Releases every record before `position`. The caller says whether there may be tombstones among
 * them. Until log_save(), a power cut brings the released records back. */
void log_release(struct log *log, struct log_position position, bool may_have_tombstones);
/* Replaces `payload` with the record that starts at a place, durable or not. Sets errno. */
bool log_fetch(const struct log *log, struct log_position place, struct segment_search *found,
               struct buffer *payload);
/* Durably turns the record at a place into a tombstone. */
bool log_tombstone(struct log *log, struct log_position place, struct error *error);
/* The same for one or more places in one segment, which share the syncs. */
bool log_tombstone_all(struct log *log, const struct log_position *places, size_t count,
                       struct error *error);
/* Returns the number of the oldest segment that has records, or 0. */
uint32_t log_oldest_segment(const struct log *log);
uint64_t log_oldest_segment_bytes(const struct log *log);
/* Releases the oldest segment, in which the caller has counted `tombstone_count` tombstones.
 * Returns how many records it had, including those. */
uint64_t log_drop_oldest(struct log *log, uint64_t tombstone_count);

/* Throws away every record from `position` on, and counts them as tombstones. No record may be
 * waiting for a commit. */
bool log_cut(struct log *log, struct log_position position);
/* Stores the cursor, and removes the segments before it. If the log is empty, the segment being
 * written is removed too, once it has `spent_bytes` or more and no zeros. */
bool log_save(struct log *log, uint32_t spent_bytes, struct error *error);

#endif
