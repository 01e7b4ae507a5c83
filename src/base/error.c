#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void compose(struct error *error, const char *cause, const char *format, va_list arguments)
    __attribute__((format(printf, 3, 0)));

static void compose(struct error *error, const char *cause, const char *format, va_list arguments)
{
    char text[sizeof error->text];
    /* A long path or name gives way, so that the cause always shows. */
    size_t cause_size = strnlen(cause, sizeof text - 100);
    vsnprintf(text, sizeof text - cause_size - 2, format, arguments);
    size_t used = strlen(text);
    if (cause_size)
        snprintf(text + used, sizeof text - used, ": %.*s", (int)cause_size, cause);
    memcpy(error->text, text, sizeof text);
}

void error_set(struct error *error, int code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    compose(error, "", format, arguments);
    va_end(arguments);
    error->code = code;
    error->cure = NULL;
}

void error_set_errno(struct error *error, int code, const char *format, ...)
{
    int cause = errno;
    va_list arguments;
    va_start(arguments, format);
    compose(error, strerror(cause), format, arguments);
    va_end(arguments);
    error->code = cause == EACCES && code != EX_CONFIG ? EX_NOPERM : code;
    error->cure = NULL;
}

void error_prefix(struct error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    compose(error, error->text, format, arguments);
    va_end(arguments);
}

struct error_text error_describe(const struct error *error)
{
    struct error_text description;
    snprintf(description.text, sizeof description.text, "%s%s%s", error->text,
             error->cure ? "; " : "", error->cure ? error->cure : "");
    return description;
}
