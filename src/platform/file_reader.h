/* A file reader is a process that reads files for the agent, one at a time, and opens each afresh.
 * The agent cannot do that itself, because the read of a sensor can take a second, or for ever,
 * even if its file looks like a regular one. This is the agent's end, and nothing here blocks.
 * platform/reader_process.h is the other end. */
#ifndef TARRY_PLATFORM_FILE_READER_H
#define TARRY_PLATFORM_FILE_READER_H

#include "base/buffer.h"

#include <sys/types.h>

/* A zeroed reader has no process. */
struct file_reader {
    pid_t id;
    int fd; /* readable when there is news; -1 once the process has been killed */
};

/* On the socket, the path follows it. */
struct read_request {
    int64_t limit_bytes; /* a longer file is cut short somewhere past this */
    /* The rest is for a stream. A reader that is asked for one serves only that from then on. */
    bool is_stream;
    int64_t baud;
    int64_t timeout_ms;
    size_t path_bytes; /* file_reader_ask() fills this in */
};

/* On the socket, the value follows it, or else the text of an error. */
struct read_answer {
    size_t size_bytes;
    bool has_failed;
};

enum reader_news {
    READER_BUSY,
    READER_HAS_VALUE,
    READER_HAS_ERROR,
    READER_BROKEN, /* it has died, or there is no memory for its answer */
};

/* These two set errno if they fail. */
bool file_reader_start(struct file_reader *reader);
bool file_reader_ask(const struct file_reader *reader, struct read_request request,
                     const char *path);
/* Adds a bounded part of the answer to `received`. Once that is whole, the buffer holds just the
 * value or the text of the error. */
enum reader_news file_reader_receive(const struct file_reader *reader, struct buffer *received);
/* Kills the process. The reader keeps its id, since a process that is stuck in a driver lives on.
 */
void file_reader_kill(struct file_reader *reader);
/* Call it for each child that has ended. If that is this reader, it is zeroed, and the result is
 * true. */
bool file_reader_take_exit(struct file_reader *reader, pid_t process);

#endif
