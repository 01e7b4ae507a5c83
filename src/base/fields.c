#include "base/fields.h"

#include "base/binary.h"

enum {
    END_TAG = 0,
    /* This value in the size byte says that the real size follows, in two bytes. */
    LONG_SIZE_MARK = 255,
};

void fields_add_text(struct buffer *out, unsigned tag, struct span text)
{
    if (!text.size)
        return;
    char head[4] = {(char)tag, (char)text.size};
    size_t head_bytes = 2;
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
    char bytes[8];
    struct span text = {bytes, sizeof bytes};
    binary_put(bytes, sizeof bytes, number);
    while (text.size && !bytes[text.size - 1])
        text.size--;
    fields_add_text(out, tag, text);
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

static size_t take_number(struct fields *fields, size_t size)
{
    struct span bytes = take(fields, size);
    return (size_t)binary_get(bytes.data, bytes.size);
}

void fields_read(struct fields *fields, struct span record)
{
    *fields = (struct fields){.body = record};
    for (;;) {
        size_t tag = take_number(fields, 1);
        if (tag == END_TAG)
            return;
        size_t size = take_number(fields, 1);
        if (size == LONG_SIZE_MARK)
            size = take_number(fields, 2);
        struct span value = take(fields, size);
        if (tag <= FIELDS_MAX_TAG)
            fields->values[tag] = value;
    }
}

uint64_t fields_number(struct fields *fields, unsigned tag, size_t size)
{
    struct span value = fields->values[tag];
    if (value.size > size)
        fields->is_broken = true;
    return binary_get(value.data, span_at_most(value, size).size);
}

int64_t fields_time_ms(struct fields *fields, unsigned tag)
{
    return (int64_t)fields_number(fields, tag, 6);
}
