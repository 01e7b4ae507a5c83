#include "support/wire.h"

#include <stdarg.h>
#include <stdlib.h>

enum {
    FRAME_END = 0xCE,
    BASIC_CLASS = 60,
    /* It is small, so that most bodies come in several frames. */
    BODY_FRAME_BYTES = 300,
};

enum property {
    HAS_CONTENT_TYPE = 1 << 15,
    HAS_HEADERS = 1 << 13,
    HAS_DELIVERY_MODE = 1 << 12,
    HAS_CORRELATION_ID = 1 << 10,
    HAS_ID = 1 << 7,
    HAS_TIMESTAMP = 1 << 6,
    HAS_TYPE = 1 << 5,
};

static struct span take(struct span *bytes, size_t size)
{
    if (size > bytes->size)
        abort();
    struct span taken = span_at_most(*bytes, size);
    *bytes = span_after(*bytes, size);
    return taken;
}

uint64_t wire_take_number(struct span *bytes, size_t size)
{
    struct span digits = take(bytes, size);
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++)
        value = value << 8 | (uint8_t)digits.data[i];
    return value;
}

struct span wire_take_text(struct span *bytes, size_t size_bytes)
{
    return take(bytes, (size_t)wire_take_number(bytes, size_bytes));
}

bool wire_take_frame(struct span *bytes, struct wire_frame *frame)
{
    struct span rest = *bytes;
    if (rest.size < 7)
        return false;
    frame->type = (enum wire_frame_type)wire_take_number(&rest, 1);
    frame->channel = (unsigned)wire_take_number(&rest, 2);
    size_t size = (size_t)wire_take_number(&rest, 4);
    if (rest.size <= size)
        return false;
    frame->payload = take(&rest, size);
    if (wire_take_number(&rest, 1) != FRAME_END)
        abort();
    *bytes = rest;
    return true;
}

struct wire_properties wire_read_properties(struct span payload)
{
    take(&payload, 4);
    struct wire_properties properties = {.body_size = wire_take_number(&payload, 8)};
    uint64_t flags = wire_take_number(&payload, 2);
    if (flags & HAS_CONTENT_TYPE)
        wire_take_text(&payload, 1);
    if (flags & HAS_HEADERS)
        properties.headers = wire_take_text(&payload, 4);
    if (flags & HAS_DELIVERY_MODE)
        properties.is_persistent = wire_take_number(&payload, 1) == 2;
    if (flags & HAS_CORRELATION_ID)
        properties.correlation_id = wire_take_text(&payload, 1);
    if (flags & HAS_ID)
        properties.id = wire_take_text(&payload, 1);
    if (flags & HAS_TIMESTAMP)
        take(&payload, 8);
    if (flags & HAS_TYPE)
        properties.type = wire_take_text(&payload, 1);
    return properties;
}

int64_t wire_find_number(struct span table, const char *name)
{
    while (table.size) {
        bool is_wanted = span_is(wire_take_text(&table, 1), name);
        uint64_t kind = wire_take_number(&table, 1);
        uint64_t number = 0;
        if (kind == 'S')
            wire_take_text(&table, 4);
        else if (kind == 'I' || kind == 'l')
            number = wire_take_number(&table, kind == 'I' ? 4 : 8);
        else
            abort();
        if (is_wanted)
            return (int64_t)number;
    }
    return 0;
}

void wire_add_number(struct buffer *out, size_t size, uint64_t value)
{
    while (size--)
        buffer_add_byte(out, (int)(value >> 8 * size & 0xFF));
}

void wire_add_text(struct buffer *out, size_t size_bytes, struct span text)
{
    wire_add_number(out, size_bytes, text.size);
    buffer_add(out, text);
}

void wire_add_frame(struct buffer *out, enum wire_frame_type type, unsigned channel,
                    struct span payload)
{
    wire_add_number(out, 1, type);
    wire_add_number(out, 2, channel);
    wire_add_text(out, 4, payload);
    wire_add_number(out, 1, FRAME_END);
}

void wire_add_method(struct buffer *out, unsigned channel, enum wire_method method,
                     const char *layout, ...)
{
    struct buffer payload = {0};
    wire_add_number(&payload, 4, method);
    va_list arguments;
    va_start(arguments, layout);
    for (; *layout; layout++) {
        if (*layout == 's' || *layout == 'S')
            wire_add_text(&payload, *layout == 's' ? 1 : 4,
                          span_of(va_arg(arguments, const char *)));
        else
            wire_add_number(&payload, (size_t)(*layout - '0'), va_arg(arguments, uint64_t));
    }
    va_end(arguments);
    wire_add_frame(out, WIRE_METHOD, channel, buffer_span(&payload));
    buffer_free(&payload);
}

void wire_add_content(struct buffer *out, unsigned channel,
                      const struct wire_properties *properties, struct span body)
{
    struct buffer payload = {0};
    wire_add_number(&payload, 2, BASIC_CLASS);
    wire_add_number(&payload, 2, 0);
    wire_add_number(&payload, 8, body.size);
    wire_add_number(&payload, 2, HAS_HEADERS | HAS_ID | HAS_TYPE);
    wire_add_text(&payload, 4, properties->headers);
    wire_add_text(&payload, 1, properties->id);
    wire_add_text(&payload, 1, properties->type);
    wire_add_frame(out, WIRE_HEADER, channel, buffer_span(&payload));
    buffer_free(&payload);
    while (body.size) {
        struct span part = span_at_most(body, BODY_FRAME_BYTES);
        wire_add_frame(out, WIRE_BODY, channel, part);
        body = span_after(body, part.size);
    }
}
