/* Reads a log's durable records in order. It skips damaged records, and reports them as a gap. */
#ifndef TARRY_STORE_LOG_READER_H
#define TARRY_STORE_LOG_READER_H

#include "store/log.h"

struct log_reader {
    struct log_position position;
    int file;
    struct segment segments[2]; /* the one that is open, and the one after it */
};

enum log_result {
    LOG_RECORD,
    LOG_TOMBSTONE, /* a record that has been deleted */
    LOG_GAP,       /* records are lost; the position has moved past them */
    LOG_END,
    LOG_FAILED, /* try again later; a read error that lasts ends as a gap */
};

/* Whether the reader has moved on, so that there may be more to read. */
bool log_result_has_moved(enum log_result result);

/* Returns a reader that starts at `position`, or at the log's cursor if that is further on. */
struct log_reader log_reader_at(struct log_position position);
/* Closes the reader's file. The reader keeps its place, and can go on reading later. */
void log_reader_rest(struct log_reader *reader);
/* Returns the index of the record that the reader would read next. */
uint64_t log_reader_index(const struct log_reader *reader, const struct log *log);

/* Returns the position where a record starts, given the position after it. */
struct log_position log_reader_place(struct log_position after, size_t payload_bytes);
enum log_result log_read(struct log_reader *reader, struct log *log, struct buffer *payload,
                         uint64_t *serial, struct error *error);

#endif
