#include "runtime/print.h"

#include "platform/file.h"

#include <unistd.h>

static bool print(const struct buffer *text, struct error *error)
{
    if (text->failed)
        return FAIL_MEMORY(error);
    if (!file_write_all(STDOUT_FILENO, buffer_span(text)))
        return FAIL_ERRNO(error, ERROR_IO, "cannot write to standard output");
    return true;
}

bool print_and_clear(struct buffer *text, struct error *error)
{
    bool is_printed = print(text, error);
    buffer_clear(text);
    return is_printed;
}

bool print_and_free(struct buffer *text, struct error *error)
{
    bool is_printed = print_and_clear(text, error);
    buffer_free(text);
    return is_printed;
}
