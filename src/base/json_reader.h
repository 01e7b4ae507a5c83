/* Reads the members of a JSON object, such as a result or a health message. It takes any bytes, and
 * does not check that they are JSON. A `path` is a name, or names with dots between them for a
 * member of a member. */
#ifndef TARRY_BASE_JSON_READER_H
#define TARRY_BASE_JSON_READER_H

#include "base/buffer.h"

/* Adds the member's value to `out`: a string without its quotes and escapes, nothing for null, and
 * anything else as it is written. Returns false if there is no such member. */
bool json_read_member(struct span object, const char *path, struct buffer *out);
/* Returns -1 unless the member is a whole number from 0 up. */
int64_t json_read_count(struct span object, const char *path);

#endif
