/* Bytes that grow. A zeroed buffer is empty. A failed allocation sets `failed` and turns later
 * additions into no-ops, so a writer checks once, at the end. */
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
/* For a writer whose own input could not be made, such as another buffer that has failed. */
void buffer_fail(struct buffer *buffer);

struct span buffer_span(const struct buffer *buffer);
void buffer_keep_front(struct buffer *buffer, size_t count);

void buffer_drop_front(struct buffer *buffer, size_t count);
/* Empties it, and gives back the memory that a large message took. */
void buffer_clear(struct buffer *buffer);
void buffer_free(struct buffer *buffer);

#endif
