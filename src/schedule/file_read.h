/* Gets the value of one file or stream from a file reader, within a timeout. A file borrows its
 * reader for each read, and a stream has one of its own. It never has more than one process, so a
 * read that cannot be killed does not pile them up. */
#ifndef TARRY_SCHEDULE_FILE_READ_H
#define TARRY_SCHEDULE_FILE_READ_H

#include "platform/poller.h"
#include "schedule/reader_pool.h"

enum read_state {
    READ_IDLE,
    READ_QUEUED, /* it needs file_read_start() */
    READ_RUNNING,
    READ_ENDING, /* its reader has been killed, and has not gone yet */
};

enum read_outcome {
    READ_NOT_WANTED,
    READ_PENDING,
    READ_SUCCEEDED,
    READ_FAILED,
};

/* A zeroed read is idle. It may go on running after it has failed. */
struct file_read {
    enum read_state state;
    enum read_outcome outcome;
    struct buffer result; /* the value, or why it has failed */
    bool is_stream;
    struct file_reader reader;
    struct buffer received;
    int64_t timeout_ms;
    int64_t progress_ms; /* when it started, or when the last part of its answer came */
};

/* Asks for a value. That fails at once if the last read has not ended. */
void file_read_queue(struct file_read *read);
/* For a file, call it only when the pool is ready. */
void file_read_start(struct file_read *read, struct reader_pool *pool, struct read_request request,
                     const char *path);
void file_read_watch(const struct file_read *read, struct poller *poller);
/* Collects the answer, and kills a reader whose time is up. */
void file_read_supervise(struct file_read *read, struct reader_pool *pool);
void file_read_take_exit(struct file_read *read, struct reader_pool *pool, pid_t process);

/* Makes it fail, whatever its reader answers. */
void file_read_fail(struct file_read *read, const char *cause);
/* Forgets the outcome. */
void file_read_clear(struct file_read *read);
/* Does the same, and kills its reader. */
void file_read_close(struct file_read *read, struct reader_pool *pool);

#endif
