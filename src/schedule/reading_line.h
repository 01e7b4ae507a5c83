/* Writes the values of one reading as a line of JSON, CSV or InfluxDB's line protocol. A value that
 * is a number is written as one, and any other as text. The line has no time yet: see `enum
 * line_format`. docs/formats.md describes the result. */
#ifndef TARRY_SCHEDULE_READING_LINE_H
#define TARRY_SCHEDULE_READING_LINE_H

#include "message/message.h"

struct reading_field {
    const char *name;  /* of ASCII letters, digits, '_', '-' and '.' */
    struct span value; /* as the sensor gave it. Its data is NULL if the field has failed */
};

struct reading {
    const char *schedule; /* its name */
    const char *device;   /* the agent's id */
    const struct reading_field *fields;
    size_t field_count; /* at least one of the fields has not failed */
};

/* `format` is not LINE_RAW. It adds to `columns` only for LINE_CSV. */
void reading_line_write(const struct reading *reading, enum line_format format, struct buffer *line,
                        struct buffer *columns);

#endif
