#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    KEPT_CAPACITY_BYTES = 32 * 1024,
};

char *buffer_room(struct buffer *buffer, size_t count)
{
    if (buffer->failed)
        return NULL;
    if (!buffer->data || count > buffer->capacity - buffer->size) {
        size_t capacity = buffer->size + count + buffer->size / 2 + 64;
        char *grown = NULL;
        if (count < SIZE_MAX / 4)
            grown = realloc(buffer->data, capacity);
        if (!grown) {
            buffer->failed = true;
            return NULL;
        }
        buffer->data = grown;
        buffer->capacity = capacity;
    }
    return buffer->data + buffer->size;
}

void buffer_use_room(struct buffer *buffer, size_t count)
{
    buffer->size += count;
}

void buffer_fail(struct buffer *buffer)
{
    buffer->failed = true;
}

void buffer_add(struct buffer *buffer, struct span bytes)
{
    char *room = buffer_room(buffer, bytes.size);
    if (room && bytes.size) {
        memcpy(room, bytes.data, bytes.size);
        buffer->size += bytes.size;
    }
}

void buffer_add_text(struct buffer *buffer, const char *text)
{
    buffer_add(buffer, span_of(text));
}

void buffer_add_byte(struct buffer *buffer, int byte)
{
    char *room = buffer_room(buffer, 1);
    if (room) {
        *room = (char)byte;
        buffer->size++;
    }
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    if (buffer->failed)
        return;
    size_t spare = buffer->capacity - buffer->size;
    va_list arguments;
    va_start(arguments, format);
    size_t size =
        (size_t)vsnprintf(spare ? buffer->data + buffer->size : NULL, spare, format, arguments);
    va_end(arguments);

    if (size >= spare) {
        char *room = buffer_room(buffer, size + 1);
        if (!room)
            return;
        va_start(arguments, format);
        vsnprintf(room, size + 1, format, arguments);
        va_end(arguments);
    }
    buffer->size += size;
}

struct span buffer_span(const struct buffer *buffer)
{
    return (struct span){buffer->data, buffer->size};
}

void buffer_keep_front(struct buffer *buffer, size_t count)
{
    buffer->size = count;
}

void buffer_drop_front(struct buffer *buffer, size_t count)
{
    if (count == buffer->size) {
        buffer_clear(buffer);
    } else if (count) {
        buffer->size -= count;
        memmove(buffer->data, buffer->data + count, buffer->size);
    }
}

void buffer_clear(struct buffer *buffer)
{
    if (buffer->capacity > KEPT_CAPACITY_BYTES)
        buffer_free(buffer);
    buffer->size = 0;
    buffer->failed = false;
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}

void buffer_wipe(struct buffer *buffer)
{
    if (buffer->size)
        explicit_bzero(buffer->data, buffer->size);
    buffer_free(buffer);
}
