/* A span is a view of bytes that something else owns. The bytes need not end in NUL. */
#ifndef TARRY_BASE_SPAN_H
#define TARRY_BASE_SPAN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct span {
    const char *data;
    size_t size;
};

/* Gives the two arguments that printf() needs for "%.*s". */
#define SPAN_ARGS(span) (int)(span).size, (span).data ? (span).data : ""
#define COUNT_OF(array) (sizeof(array) / sizeof(array)[0])

/* This is inline so that the compiler can work out the size of a literal. On 32-bit ARM, a call
 * would also return the span through memory. */
static inline __attribute__((always_inline)) struct span span_of(const char *text)
{
    return (struct span){text, text ? __builtin_strlen(text) : 0};
}

bool span_equals(struct span left, struct span right);
bool span_is(struct span span, const char *text);
bool span_starts_with(struct span span, const char *prefix);
/* Returns where `part` first occurs in `span`, or NULL. `part` must not be empty. */
const char *span_find(struct span span, struct span part);
struct span span_after(struct span span, size_t count);
struct span span_at_most(struct span span, size_t count);

/* Returns what comes before the first `separator`, and leaves what comes after it in `rest`. If
 * there is no separator, it returns everything and leaves `rest` empty. */
struct span span_cut(struct span *rest, char separator);

/* Whether one of the lines of `text` is `line`. */
bool span_has_line(struct span text, struct span line);

/* Reads a number up to INT64_MAX. It fails unless the span consists of decimal digits. */
bool span_to_number(struct span digits, int64_t *number);

#endif
