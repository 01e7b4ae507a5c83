/* The one error convention: a function that can fail returns false and fills a `struct error`,
 * and each caller may put its own context in front. Only platform/ uses errno instead. */
#ifndef TARRY_BASE_ERROR_H
#define TARRY_BASE_ERROR_H

#include <stdbool.h>
#include <sysexits.h>

#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

struct error {
    int code; /* from sysexits.h; 0 while there is no error */
    char text[380];
    const char *cure; /* what a person can do about it, as a string literal; or NULL */
};

struct error_text {
    char text[640];
};

void error_set(struct error *error, int code, const char *format, ...) PRINTF_LIKE(3);
void error_set_errno(struct error *error, int code, const char *format, ...) PRINTF_LIKE(3);
void error_prefix(struct error *error, const char *format, ...) PRINTF_LIKE(2);
/* The text, and after it the cure if there is one. */
struct error_text error_describe(const struct error *error);

/* For `return FAIL(...)`. Macros, so that static analysis sees that the value is false. */
#define FAIL(...) (error_set(__VA_ARGS__), false)
#define FAIL_ERRNO(...) (error_set_errno(__VA_ARGS__), false)
#define FAIL_WITHIN(...) (error_prefix(__VA_ARGS__), false)
#define FAIL_WITH_CURE(error, code, cure_text, ...)                                                \
    (error_set(error, code, __VA_ARGS__), (error)->cure = (cure_text), false)
#define FAIL_MEMORY(error) FAIL(error, EX_OSERR, "out of memory")

#endif
