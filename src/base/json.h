/* Writes JSON values. Each function first adds `lead`, which is the punctuation and the name that
 * come before the value. */
#ifndef TARRY_BASE_JSON_H
#define TARRY_BASE_JSON_H

#include "base/buffer.h"

/* Writes null if `text` is NULL. */
void json_text(struct buffer *out, const char *lead, const char *text);
/* Writes null if `text` is empty. */
void json_span(struct buffer *out, const char *lead, struct span text);
void json_flag(struct buffer *out, const char *lead, bool flag);
void json_count(struct buffer *out, const char *lead, uint64_t count);
/* Writes null unless `is_known`. */
void json_number(struct buffer *out, const char *lead, int64_t number, bool is_known);

#endif
