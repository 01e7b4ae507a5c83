/* One file of a log: checksummed records, one after the other. All that is needed to read it is in
 * its name, so it has no header to lose. See docs/storage-format.md. Failures set errno. */
#ifndef TARRY_STORE_SEGMENT_H
#define TARRY_STORE_SEGMENT_H

#include "base/buffer.h"

enum {
    SEGMENT_RECORD_HEAD_BYTES = 20,
};

struct segment {
    uint32_t number; /* from 1; 0 means no segment */
    uint32_t salt;   /* keeps a record inside a message, or from an older file, from passing */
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
    int file;
    struct segment segment;
    uint32_t offset;      /* where to start, and afterwards where the record found starts */
    uint64_t index;       /* the least that it may have, and afterwards the one that it has */
    uint64_t index_limit; /* it must be below this */
    uint64_t size_limit;  /* its payload must be below this, unless it is 0 */
    uint64_t serial;      /* of the record found */
    uint32_t crc;         /* likewise */
    bool is_tombstone;    /* likewise */
    bool skip_unreadable; /* take a read error for damage */
};

enum segment_result {
    SEGMENT_FOUND,
    SEGMENT_EXHAUSTED,
    SEGMENT_FAILED,
};

/* Finds the next intact record, past any damage, and replaces `payload` with its contents. */
enum segment_result segment_read(struct segment_search *search, struct buffer *payload);
/* Durably strikes out the record that was found, by inverting its checksum. That takes no room. */
bool segment_tombstone(int folder, const char *name, const struct segment_search *found);

#endif
