/* Standard output. */
#ifndef TARRY_RUNTIME_PRINT_H
#define TARRY_RUNTIME_PRINT_H

#include "base/buffer.h"

/* Writes `text`, and empties it. It fails if the buffer has. */
bool print_and_clear(struct buffer *text, struct error *error);
/* The same, and it frees the buffer. */
bool print_and_free(struct buffer *text, struct error *error);

#endif
