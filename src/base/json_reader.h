/* Reads one member of a JSON object that has no object or array inside it, such as a result. */
#ifndef TARRY_BASE_JSON_READER_H
#define TARRY_BASE_JSON_READER_H

#include "base/buffer.h"

/* Adds the member's value to `out`: a string without its quotes and escapes, nothing for null, and
 * anything else as it is written. Returns false if there is no such member. */
bool json_read_member(struct span object, const char *name, struct buffer *out);

#endif
