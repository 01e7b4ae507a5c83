/* The one error convention. A function that can fail returns false, or the FAILED value of its
 * result type, and fills a `struct error`. Each caller may put its own context in front of the
 * text. Code tests the kind, and never the text, which is only for people.
 *
 * Thin wrappers of system calls set errno instead, and their headers say so. FAIL_ERRNO() turns
 * that into an error. */
#ifndef TARRY_BASE_ERROR_H
#define TARRY_BASE_ERROR_H

#include <stdbool.h>

#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

enum error_kind {
    ERROR_NONE,

    /* The general kinds. Each has an exit code of its own. */
    ERROR_USAGE,
    ERROR_BAD_DATA,
    ERROR_NO_INPUT,
    ERROR_NO_HOST,
    ERROR_UNAVAILABLE,
    ERROR_INTERNAL,
    ERROR_SYSTEM,
    ERROR_CANNOT_CREATE,
    ERROR_IO,
    ERROR_TRY_LATER,
    ERROR_PROTOCOL,
    ERROR_FORBIDDEN,
    ERROR_CONFIG,
    ERROR_NO_DEVICE, /* no device takes commands with that key */
    ERROR_ON_DEVICE, /* a device has answered that it did not carry out a command */

    /* Causes that some caller has to tell apart. Each shares the exit code of a general kind. */
    ERROR_SPOOL_FULL,
    ERROR_NO_NETWORK,
    ERROR_WRONG_PORT,       /* what answers speaks another protocol */
    ERROR_BROKER_BLOCKED,   /* it has a memory or disk alarm */
    ERROR_BROKER_LACKS,     /* it lacks an exchange or a queue */
    ERROR_LOGIN_PERMISSION, /* the broker's user lacks a permission */
    ERROR_WRONG_KEY,        /* a certificate lacks its own private key */
};

struct error {
    enum error_kind kind;
    char text[380];
    const char *hint; /* how a person can fix it, as a string literal; or NULL */
};

struct error_text {
    char text[640];
};

void error_set(struct error *error, enum error_kind kind, const char *format, ...) PRINTF_LIKE(3);
/* Adds the text of errno. EACCES makes the kind ERROR_FORBIDDEN, unless it is ERROR_CONFIG. */
void error_set_errno(struct error *error, enum error_kind kind, const char *format, ...)
    PRINTF_LIKE(3);
void error_prefix(struct error *error, const char *format, ...) PRINTF_LIKE(2);
/* Returns the text, followed by the hint if there is one. */
struct error_text error_describe(const struct error *error);

/* Returns a code from sysexits.h. The local protocol uses these codes too. */
int error_exit_code(enum error_kind kind);
/* Returns the general kind that has this exit code, or ERROR_NONE. */
enum error_kind error_kind_of_exit_code(int code);
/* Whether the system, the proxy or the broker has denied access. */
bool error_is_denial(const struct error *error);

/* For `return FAIL(...)`. They are macros, so that static analysis sees that the value is false. */
#define FAIL(...) (error_set(__VA_ARGS__), false)
#define FAIL_ERRNO(...) (error_set_errno(__VA_ARGS__), false)
#define FAIL_WITHIN(...) (error_prefix(__VA_ARGS__), false)
#define FAIL_WITH_HINT(error, kind, hint_text, ...)                                                \
    (error_set(error, kind, __VA_ARGS__), (error)->hint = (hint_text), false)
#define FAIL_AS_LEFT_OUT(error, kind, name)                                                        \
    FAIL(error, kind, "%s: this build of tarry leaves that feature out", name)
#define FAIL_MEMORY(error) FAIL(error, ERROR_SYSTEM, "out of memory")

#endif
