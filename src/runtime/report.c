#include "runtime/report.h"

#include "base/text.h"
#include "platform/file.h"
#include "platform/stream.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

enum {
    /* Enough for a burst of lines on a serial console, which is slow but not stuck. */
    MOST_KEPT_BYTES = 4096,
    FINISH_TRIES = 4,
    FINISH_PAUSE_MS = 50,
};

/* A process has one standard error, and so this is the one variable that belongs to no owner. */
static struct {
    bool never_waits;
    bool is_broken;     /* the last write failed, so poll() cannot tell when to try again */
    struct buffer kept; /* lines that standard error has yet to take */
    uint64_t dropped_count;
    uint64_t unannounced_count; /* of those dropped */
} output;

static void write_kept(void)
{
    if (!output.kept.size)
        return;
    ssize_t written = stream_write_promptly(STDERR_FILENO, buffer_span(&output.kept));
    output.is_broken = written < 0;
    if (written > 0)
        buffer_drop_front(&output.kept, (size_t)written);
    if (!output.kept.size)
        buffer_free(&output.kept);
}

void report_step(void)
{
    write_kept();
    if (output.kept.size || !output.unannounced_count)
        return;
    buffer_printf(&output.kept,
                  "tarry: %" PRIu64 " lines of the log were dropped, because standard error did "
                  "not take them\n",
                  output.unannounced_count);
    output.unannounced_count = 0;
    write_kept();
}

static void keep_or_drop(struct span line)
{
    report_step();
    /* No line may overtake the one that says how many are missing before it. */
    if (output.unannounced_count || output.kept.size >= MOST_KEPT_BYTES) {
        output.dropped_count++;
        output.unannounced_count++;
        return;
    }
    buffer_add(&output.kept, line);
    write_kept();
}

void report(const char *format, ...)
{
    int cause = errno;
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    struct buffer line = {0};
    buffer_add_text(&line, "tarry: ");
    text_add_printable(&line, span_of(text));
    buffer_add_byte(&line, '\n');
    if (output.never_waits)
        keep_or_drop(buffer_span(&line));
    else
        file_write_all(STDERR_FILENO, buffer_span(&line));
    buffer_free(&line);
    errno = cause;
}

void report_stop_waiting(void)
{
    output.never_waits = true;
}

static bool awaits_reader(void)
{
    return output.kept.size && !output.is_broken;
}

void report_watch(struct poller *poller)
{
    if (awaits_reader())
        poller_watch(poller, STDERR_FILENO, POLLOUT);
}

void report_finish(void)
{
    for (int tries = 0; tries < FINISH_TRIES && awaits_reader(); tries++) {
        poller_await(STDERR_FILENO, POLLOUT, FINISH_PAUSE_MS);
        report_step();
    }
    buffer_free(&output.kept);
}

uint64_t report_dropped_count(void)
{
    return output.dropped_count;
}
