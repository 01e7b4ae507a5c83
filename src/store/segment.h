/* A segment is one file of a log. It holds checksummed records, one after the other. Its name has
 * everything that is needed to read it, so there is no header that damage could destroy. A call
 * that fails sets errno. See docs/storage-format.md. */
#ifndef TARRY_STORE_SEGMENT_H
#define TARRY_STORE_SEGMENT_H

#include "base/buffer.h"

enum {
    SEGMENT_RECORD_HEAD_BYTES = 20,
};

struct segment {
    uint32_t number; /* from 1; 0 means no segment */
    /* A random start value for the checksums. It keeps a record that is embedded in a message, or
     * left over from an older file, from passing as one of this segment's. */
    uint32_t salt;
    uint64_t first_index;
};

struct segment_name {
    char text[40];
};

struct segment_name segment_name(const struct segment *segment);
bool segment_parse_name(const char *name, struct segment *segment);
/* Finds the first two segments in the folder whose numbers are at least `number`. */
bool segment_find(int folder, uint32_t number, struct segment found[2]);

bool segment_write(int file, const struct segment *segment, uint32_t offset, uint64_t index,
                   uint64_t serial, struct span head, struct span body);

struct segment_search {
    /* The caller says where to search, and for what. */
    int file;
    struct segment segment;
    uint64_t index_limit;  /* the record's index must be below this */
    uint64_t size_limit;   /* its payload must be smaller than this, unless this is 0 */
    uint32_t offset_limit; /* after damage, the search ends at this offset, unless this is 0 */
    bool skip_unreadable;  /* treat a read error as damage, and search on */

    /* The caller sets the lowest values to accept. The search sets those of the record found. */
    uint32_t offset;
    uint64_t index;

    /* The search fills these in for the record found. */
    uint64_t serial;
    uint32_t crc;
    bool is_tombstone;
};

enum segment_result {
    SEGMENT_FOUND,
    SEGMENT_EXHAUSTED,
    SEGMENT_FAILED,
};

/* Finds the next intact record, past any damage, and replaces `payload` with its contents. */
enum segment_result segment_read(struct segment_search *search, struct buffer *payload);
/* Moves the search past the record that it has found, whose payload has that size. */
void segment_pass_record(struct segment_search *search, size_t payload_bytes);
/* Turns the record that was found into a tombstone, by inverting its checksum. That needs no extra
 * space on the disk. `file` is the segment, opened for writing, and the caller syncs it. */
bool segment_tombstone(int file, const struct segment_search *found);
/* Whether the search passes over the read that has just failed. */
bool segment_error_is_damage(const struct segment_search *search);

#endif
