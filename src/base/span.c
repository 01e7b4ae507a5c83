#include "base/span.h"

#include <string.h>

bool span_equals(struct span left, struct span right)
{
    return left.size == right.size &&
           (left.size == 0 || memcmp(left.data, right.data, left.size) == 0);
}

bool span_is(struct span span, const char *text)
{
    if (!text)
        return !span.size;
    /* Most calls search a list of names, and end at the first byte. */
    for (size_t i = 0; i < span.size; i++)
        if (text[i] != span.data[i] || !text[i])
            return false;
    return !text[span.size];
}

bool span_starts_with(struct span span, const char *prefix)
{
    return span_is(span_at_most(span, strlen(prefix)), prefix);
}

const char *span_find(struct span span, struct span part)
{
    /* An empty span may have NULL as its data, which memmem() does not accept. */
    if (!span.size)
        return NULL;
    return memmem(span.data, span.size, part.data, part.size);
}

struct span span_after(struct span span, size_t count)
{
    return count ? (struct span){span.data + count, span.size - count} : span;
}

struct span span_at_most(struct span span, size_t count)
{
    return (struct span){span.data, span.size < count ? span.size : count};
}

struct span span_cut(struct span *rest, char separator)
{
    struct span head = *rest;
    const char *found = head.size ? memchr(head.data, separator, head.size) : NULL;
    if (found) {
        head.size = (size_t)(found - head.data);
        *rest = (struct span){found + 1, rest->size - head.size - 1};
    } else {
        *rest = span_after(*rest, head.size);
    }
    return head;
}

bool span_has_line(struct span text, struct span line)
{
    while (text.size)
        if (span_equals(span_cut(&text, '\n'), line))
            return true;
    return false;
}

bool span_to_number(struct span digits, int64_t *number)
{
    int64_t value = 0;
    for (size_t i = 0; i < digits.size; i++) {
        int digit = digits.data[i] - '0';
        if (digit < 0 || digit > 9)
            return false;
        if (__builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, digit, &value))
            return false;
    }
    *number = value;
    return digits.size > 0;
}
