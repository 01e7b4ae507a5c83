#include "runtime/report.h"

#include "base/text.h"
#include "platform/file.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

void report(const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    struct buffer line = {0};
    buffer_add_text(&line, "tarry: ");
    text_add_printable(&line, span_of(text));
    buffer_add_byte(&line, '\n');
    file_write_all(STDERR_FILENO, buffer_span(&line));
    buffer_free(&line);
}
