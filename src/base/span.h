/* A view of bytes that something else owns. It need not end in NUL. */
#ifndef TARRY_BASE_SPAN_H
#define TARRY_BASE_SPAN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct span {
    const char *data;
    size_t size;
};

/* For "%.*s". */
#define SPAN_ARGS(span) (int)(span).size, (span).data ? (span).data : ""
#define COUNT_OF(array) (sizeof(array) / sizeof(array)[0])

/* Inlined, a literal's size is known. A call would return it through memory on 32-bit ARM. */
static inline __attribute__((always_inline)) struct span span_of(const char *text)
{
    return (struct span){text, text ? __builtin_strlen(text) : 0};
}

bool span_equals(struct span left, struct span right);
bool span_is(struct span span, const char *text);
bool span_starts_with(struct span span, const char *prefix);
/* Where `part`, which is not empty, first starts, or NULL. */
const char *span_find(struct span span, struct span part);
struct span span_after(struct span span, size_t count);
struct span span_at_most(struct span span, size_t count);

/* Returns what comes before the first `separator`, or all of it, and leaves the rest in `rest`. */
struct span span_cut(struct span *rest, char separator);

/* Reads decimal digits and nothing else, up to INT64_MAX. */
bool span_to_number(struct span digits, int64_t *number);

#endif
