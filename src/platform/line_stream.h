/* Keeps a serial port or a FIFO open, and remembers its latest whole line. If the stream vanishes,
 * it is opened again when it is back. These calls block, so they are for a file reader's process.
 */
#ifndef TARRY_PLATFORM_LINE_STREAM_H
#define TARRY_PLATFORM_LINE_STREAM_H

#include "base/buffer.h"

struct line_stream;

/* The path may have wildcards. Returns NULL if memory runs out. The stream lasts as long as the
 * process. */
struct line_stream *line_stream_new(const char *pattern, int64_t baud);
/* Reads the stream until `other_fd` is readable. */
void line_stream_follow(struct line_stream *stream, int other_fd);
/* Adds the latest line to `line`, without its ending. If that has already been taken, or is older
 * than the timeout, it waits that long for the next. */
bool line_stream_take(struct line_stream *stream, int64_t timeout_ms, struct buffer *line,
                      struct error *error);

#endif
