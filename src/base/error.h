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
};

void error_set(struct error *error, int code, const char *format, ...) PRINTF_LIKE(3);
void error_set_errno(struct error *error, int code, const char *format, ...) PRINTF_LIKE(3);
void error_prefix(struct error *error, const char *format, ...) PRINTF_LIKE(2);

/* For `return FAIL(...)`. Macros, so that static analysis sees that the value is false. */
#define FAIL(...) (error_set(__VA_ARGS__), false)
#define FAIL_ERRNO(...) (error_set_errno(__VA_ARGS__), false)
#define FAIL_WITHIN(...) (error_prefix(__VA_ARGS__), false)
#define FAIL_MEMORY(error) FAIL(error, EX_OSERR, "out of memory")

#endif
