#include "base/fields.h"

#include "base/binary.h"

enum {
    LONG_SIZE_MARK = 255,
};

void fields_add_text(struct buffer *out, unsigned tag, struct span text)
{
    if (!text.size)
        return;
    char head[4] = {(char)tag, (char)(text.size < LONG_SIZE_MARK ? text.size : LONG_SIZE_MARK)};
    binary_put(head + 2, 2, text.size);
    buffer_add(out, (struct span){head, text.size < LONG_SIZE_MARK ? 2 : 4});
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
    buffer_add_byte(out, 0);
}

static struct span take(struct fields *fields, size_t size)
{
    struct span taken = span_at_most(fields->body, size);
    fields->body = span_after(fields->body, taken.size);
    fields->is_broken |= taken.size < size;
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
    for (size_t tag; (tag = take_number(fields, 1));) {
        size_t size = take_number(fields, 1);
        struct span value = take(fields, size == LONG_SIZE_MARK ? take_number(fields, 2) : size);
        if (tag <= FIELDS_MAX_TAG)
            fields->values[tag] = value;
    }
}

uint64_t fields_number(struct fields *fields, unsigned tag, size_t size)
{
    struct span value = fields->values[tag];
    fields->is_broken |= value.size > size;
    return binary_get(value.data, span_at_most(value, size).size);
}

int64_t fields_time_ms(struct fields *fields, unsigned tag)
{
    return (int64_t)fields_number(fields, tag, 6);
}
