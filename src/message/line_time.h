/* Completes the lines of formatted readings with their times. That happens when they are published,
 * so that a reading from before the clock was set gets its true date. See docs/formats.md. */
#ifndef TARRY_MESSAGE_LINE_TIME_H
#define TARRY_MESSAGE_LINE_TIME_H

#include "message/message.h"

/* Returns the most that line_time_add_header() adds, and the most that line_time_add_line() adds to
 * a line. Each holds with a date and without one. */
size_t line_time_header_bytes(const struct message *message);
size_t line_time_extra_bytes(enum line_format format);

/* Adds what comes before the first line, which only CSV has. */
void line_time_add_header(struct buffer *out, const struct message *message, bool has_date);
/* Adds the line with its time and a newline. Without `time.wall_ms`, it gets the uptime. */
void line_time_add_line(struct buffer *out, enum line_format format, struct span line,
                        struct instant time);

#endif
