/* Checks and escapes text, so that arbitrary bytes from a message are safe to show or to send. */
#ifndef TARRY_BASE_TEXT_H
#define TARRY_BASE_TEXT_H

#include "base/buffer.h"

bool text_is_utf8(struct span text);
/* Whether the text is valid UTF-8 with no control characters. */
bool text_is_plain(struct span text);

/* Adds bytes for a log or a terminal. Control characters and broken UTF-8 become \xNN. */
void text_add_printable(struct buffer *out, struct span bytes);
/* Adds a JSON string, with its quotes. Broken UTF-8 becomes U+FFFD. */
void text_add_json(struct buffer *out, struct span bytes);
/* Adds the bytes, with spaces, control characters and '%' written as %NN. */
void text_add_percent_encoded(struct buffer *out, struct span bytes);

/* These two are for text that is too long to escape at once. Each adds the start of `bytes`, which
 * must not be empty, and returns how many bytes it has taken. Neither adds quotes. */
size_t text_add_json_character(struct buffer *out, struct span bytes);
size_t text_add_base64_group(struct buffer *out, struct span bytes);

/* Decodes %NN into `out`, which needs `encoded.size` bytes and may be the input itself. Fails on
 * a broken escape, and on NUL. */
bool text_percent_decode(struct span encoded, char *out, size_t *size);

/* Whether the start of a file looks like UTF-16, with or without a byte order mark. */
bool text_is_utf16(struct span start);
/* Returns the text without the UTF-8 byte order mark that it may start with. */
struct span text_without_bom(struct span start);

#endif
