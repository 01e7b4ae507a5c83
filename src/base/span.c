#include "base/span.h"

#include <string.h>

bool span_equals(struct span left, struct span right)
{
    return left.size == right.size &&
           (left.size == 0 || memcmp(left.data, right.data, left.size) == 0);
}

bool span_is(struct span span, const char *text)
{
    return span_equals(span, span_of(text));
}

bool span_starts_with(struct span span, const char *prefix)
{
    return span_is(span_at_most(span, strlen(prefix)), prefix);
}

const char *span_find(struct span span, struct span part)
{
    for (size_t at = 0; at + part.size <= span.size; at++)
        if (span.data[at] == *part.data && memcmp(span.data + at, part.data, part.size) == 0)
            return span.data + at;
    return NULL;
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
    const char *found = rest->size ? memchr(rest->data, separator, rest->size) : NULL;
    struct span head = {rest->data, found ? (size_t)(found - rest->data) : rest->size};
    *rest = span_after(*rest, head.size + (found ? 1 : 0));
    return head;
}

bool span_to_number(struct span digits, int64_t *number)
{
    int64_t value = 0;
    for (size_t i = 0; i < digits.size; i++) {
        int digit = digits.data[i] - '0';
        if (digit < 0 || digit > 9 || __builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, digit, &value))
            return false;
    }
    *number = value;
    return digits.size > 0;
}
