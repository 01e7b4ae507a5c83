/* Keeps bytes from a message as text, wherever they are shown or sent. */
#ifndef TARRY_BASE_TEXT_H
#define TARRY_BASE_TEXT_H

#include "base/buffer.h"

/* Whether it is UTF-8 with no control characters. */
bool text_is_plain(struct span text);

/* For a log or a terminal: control bytes and broken UTF-8 become \xNN. */
void text_add_printable(struct buffer *out, struct span bytes);
/* A JSON string with its quotes. Broken UTF-8 becomes U+FFFD. */
void text_add_json(struct buffer *out, struct span bytes);
/* Spaces, control bytes and '%' become %NN. */
void text_add_percent_encoded(struct buffer *out, struct span bytes);

/* Decodes %NN into `out`, which needs `encoded.size` bytes and may be the input itself. Fails on
 * a broken escape, and on NUL. */
bool text_percent_decode(struct span encoded, char *out, size_t *size);

/* Whether a file starts as UTF-16 does, with its mark or without. */
bool text_is_utf16(struct span start);
struct span text_without_bom(struct span start);

#endif
