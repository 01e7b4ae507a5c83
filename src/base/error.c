#include "base/error.h"

#include "base/span.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sysexits.h>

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

void error_set(struct error *error, enum error_kind kind, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    compose(error, "", format, arguments);
    va_end(arguments);
    error->kind = kind;
    error->hint = NULL;
}

void error_set_errno(struct error *error, enum error_kind kind, const char *format, ...)
{
    int cause = errno;
    va_list arguments;
    va_start(arguments, format);
    compose(error, strerror(cause), format, arguments);
    va_end(arguments);
    error->kind = cause == EACCES && kind != ERROR_CONFIG ? ERROR_FORBIDDEN : kind;
    error->hint = NULL;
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
             error->hint ? "; " : "", error->hint ? error->hint : "");
    return description;
}

int error_exit_code(enum error_kind kind)
{
    switch (kind) {
    case ERROR_NONE:
        return EX_OK;
    case ERROR_USAGE:
        return EX_USAGE;
    case ERROR_BAD_DATA:
        return EX_DATAERR;
    case ERROR_NO_INPUT:
        return EX_NOINPUT;
    case ERROR_NO_HOST:
        return EX_NOHOST;
    case ERROR_UNAVAILABLE:
    case ERROR_NO_NETWORK:
    case ERROR_BROKER_LACKS:
        return EX_UNAVAILABLE;
    case ERROR_INTERNAL:
        return EX_SOFTWARE;
    case ERROR_SYSTEM:
        return EX_OSERR;
    case ERROR_CANNOT_CREATE:
        return EX_CANTCREAT;
    case ERROR_IO:
        return EX_IOERR;
    case ERROR_TRY_LATER:
    case ERROR_SPOOL_FULL:
    case ERROR_BROKER_BLOCKED:
        return EX_TEMPFAIL;
    case ERROR_PROTOCOL:
    case ERROR_WRONG_PORT:
        return EX_PROTOCOL;
    case ERROR_FORBIDDEN:
    case ERROR_LOGIN_PERMISSION:
        return EX_NOPERM;
    case ERROR_CONFIG:
    case ERROR_WRONG_KEY:
        return EX_CONFIG;
    case ERROR_NO_DEVICE:
        return EX_NOUSER;
    case ERROR_ON_DEVICE:
        return EXIT_FAILURE;
    }
    return EX_SOFTWARE;
}

enum error_kind error_kind_of_exit_code(int code)
{
    static const enum error_kind general_kinds[] = {
        ERROR_USAGE,    ERROR_BAD_DATA,  ERROR_NO_INPUT,      ERROR_NO_HOST, ERROR_UNAVAILABLE,
        ERROR_INTERNAL, ERROR_SYSTEM,    ERROR_CANNOT_CREATE, ERROR_IO,      ERROR_TRY_LATER,
        ERROR_PROTOCOL, ERROR_FORBIDDEN, ERROR_CONFIG,
    };
    for (size_t i = 0; i < COUNT_OF(general_kinds); i++)
        if (error_exit_code(general_kinds[i]) == code)
            return general_kinds[i];
    return ERROR_NONE;
}

bool error_is_denial(const struct error *error)
{
    return error->kind == ERROR_FORBIDDEN || error->kind == ERROR_LOGIN_PERMISSION;
}
