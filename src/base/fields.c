#include "base/fields.h"

#include "base/binary.h"

enum {
    END_TAG = 0,
    SHORT_HEAD_BYTES = 2, /* the tag and the size */
    /* This value in the size byte says that the real size follows, in two bytes. */
    LONG_SIZE_MARK = 255,
};

void fields_add_text(struct buffer *out, unsigned tag, struct span text)
{
    if (!text.size)
        return;
    char head[4] = {(char)tag, (char)text.size};
    size_t head_bytes = SHORT_HEAD_BYTES;
    if (text.size >= LONG_SIZE_MARK) {
        binary_put(head + 1, 1, LONG_SIZE_MARK);
        binary_put(head + 2, 2, text.size);
        head_bytes = 4;
    }
    buffer_add(out, (struct span){head, head_bytes});
    buffer_add(out, text);
}

void fields_add_number(struct buffer *out, unsigned tag, uint64_t number)
{
    if (!number)
        return;
    char field[FIELDS_MAX_NUMBER_BYTES];
    size_t size = SHORT_HEAD_BYTES;
    for (; number; number >>= 8)
        field[size++] = (char)number;
    field[0] = (char)tag;
    field[1] = (char)(size - SHORT_HEAD_BYTES);
    buffer_add(out, (struct span){field, size});
}

void fields_add_end(struct buffer *out)
{
    buffer_add_byte(out, END_TAG);
}

static struct span take(struct fields *fields, size_t size)
{
    struct span taken = span_at_most(fields->body, size);
    fields->body = span_after(fields->body, taken.size);
    if (taken.size < size)
        fields->is_broken = true;
    return taken;
}

/* Returns 0 past the end. */
static size_t take_byte(struct fields *fields)
{
    if (!fields->body.size) {
        fields->is_broken = true;
        return 0;
    }
    fields->body.size--;
    return (uint8_t)*fields->body.data++;
}

void fields_read(struct fields *fields, struct span record)
{
    *fields = (struct fields){.body = record};
    for (;;) {
        size_t tag = take_byte(fields);
        if (tag == END_TAG)
            return;
        size_t size = take_byte(fields);
        if (size == LONG_SIZE_MARK) {
            size = take_byte(fields);
            size |= take_byte(fields) << 8;
        }
        struct span value = take(fields, size);
        if (tag <= FIELDS_MAX_TAG)
            fields->values[tag] = value;
    }
}

uint64_t fields_number(struct fields *fields, unsigned tag, size_t size)
{
    struct span value = fields->values[tag];
    if (!value.size)
        return 0;
    if (value.size > size)
        fields->is_broken = true;
    return binary_get(value.data, span_at_most(value, size).size);
}

int64_t fields_time_ms(struct fields *fields, unsigned tag)
{
    return (int64_t)fields_number(fields, tag, 6);
}
