/* A growing array of bytes. A zeroed buffer is empty. If an allocation fails, the buffer sets
 * `failed` and ignores later additions, so a writer needs to check only once, at the end. Other
 * modules may read the fields, but change them only through these functions. */
#ifndef TARRY_BASE_BUFFER_H
#define TARRY_BASE_BUFFER_H

#include "base/error.h"
#include "base/span.h"

struct buffer {
    char *data;
    size_t size;
    size_t capacity;
    bool failed;
};

/* Returns room for `count` more bytes, or NULL. buffer_use_room() then adds what was put there. */
char *buffer_room(struct buffer *buffer, size_t count);
void buffer_use_room(struct buffer *buffer, size_t count);
void buffer_add(struct buffer *buffer, struct span bytes);
void buffer_add_text(struct buffer *buffer, const char *text);
void buffer_add_byte(struct buffer *buffer, int byte);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2);
/* Marks the buffer as failed. A writer calls this when it could not make what it has to add. */
void buffer_fail(struct buffer *buffer);

struct span buffer_span(const struct buffer *buffer);
void buffer_keep_front(struct buffer *buffer, size_t count);

void buffer_drop_front(struct buffer *buffer, size_t count);
/* Empties the buffer and clears `failed`. If the buffer has grown large, its memory is freed. */
void buffer_clear(struct buffer *buffer);
void buffer_free(struct buffer *buffer);
/* The same for a secret, which it first overwrites. */
void buffer_wipe(struct buffer *buffer);

#endif
