#include "cli/cli.h"

#include "platform/file.h"

#include <unistd.h>

bool cli_print(struct buffer *text, struct error *error)
{
    bool printed = (!text->failed || FAIL_MEMORY(error)) &&
                   (file_write_all(STDOUT_FILENO, buffer_span(text)) ||
                    FAIL_ERRNO(error, EX_IOERR, "cannot write to standard output"));
    buffer_clear(text);
    return printed;
}
