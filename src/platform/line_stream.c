#include "platform/line_stream.h"

#include "base/units.h"
#include "platform/clock.h"
#include "platform/file.h"
#include "platform/serial_port.h"
#include "platform/wildcard.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_LINE_BYTES = 4096,
    /* How often it tries to open a stream that is gone. */
    REOPEN_MS = 1000,
    /* This empties a pipe, and keeps a flood from holding up an answer. */
    READS_IN_A_ROW = 16,
};

struct line {
    size_t size;
    char bytes[MAX_LINE_BYTES];
};

struct line_stream {
    struct buffer pattern;
    int64_t baud;
    struct buffer path; /* that `fd` was opened by */
    int fd;
    bool is_fifo;
    bool is_skipping; /* the line that is coming lacks its start, or is too long */
    bool had_long_line;
    int64_t latest_ms;
    struct line latest; /* empty once it has been taken */
    struct line coming;
};

struct line_stream *line_stream_new(const char *pattern, int64_t baud)
{
    struct line_stream *stream = calloc(1, sizeof *stream);
    if (!stream)
        return NULL;
    buffer_printf(&stream->pattern, "%s", pattern);
    if (stream->pattern.failed) {
        free(stream);
        return NULL;
    }
    stream->baud = baud;
    stream->fd = -1;
    return stream;
}

static void start_line(struct line_stream *stream, bool is_skipping)
{
    stream->coming.size = 0;
    stream->is_skipping = is_skipping;
}

/* An empty line does not count, so CRLF needs no rule of its own. */
static void take_byte(struct line_stream *stream, char byte, int64_t now_ms)
{
    struct line *coming = &stream->coming;
    if (byte == '\n' || byte == '\r') {
        if (coming->size && !stream->is_skipping) {
            memcpy(stream->latest.bytes, coming->bytes, coming->size);
            stream->latest.size = coming->size;
            stream->latest_ms = now_ms;
            stream->had_long_line = false;
        }
        start_line(stream, false);
    } else if (coming->size == MAX_LINE_BYTES) {
        stream->had_long_line = true;
        start_line(stream, true);
    } else {
        coming->bytes[coming->size++] = byte;
    }
}

static int open_path(const struct line_stream *stream)
{
    return open(stream->path.data, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
}

/* A FIFO whose writers have left stays readable until it is opened again. The new descriptor comes
 * first, so that the next writer never finds it without a reader. */
static void take_end(struct line_stream *stream)
{
    int fd = stream->is_fifo && file_is_at(stream->fd, stream->path.data) ? open_path(stream) : -1;
    file_close(&stream->fd);
    stream->fd = fd;
    start_line(stream, false);
}

static void read_waiting_bytes(struct line_stream *stream)
{
    for (int reads = 0; stream->fd >= 0 && reads < READS_IN_A_ROW; reads++) {
        char chunk[4096];
        ssize_t got = read(stream->fd, chunk, sizeof chunk);
        if (got <= 0) {
            if (got == 0 || errno != EAGAIN)
                take_end(stream);
            return;
        }
        int64_t now_ms = clock_uptime_ms();
        for (ssize_t i = 0; i < got; i++)
            take_byte(stream, chunk[i], now_ms);
    }
}

static bool open_stream(struct line_stream *stream, struct error *error)
{
    struct stat facts;
    buffer_clear(&stream->path);
    if (!wildcard_resolve(stream->pattern.data, &stream->path, error))
        return false;
    const char *path = stream->path.data;
    stream->fd = open_path(stream);
    if (stream->fd < 0 || fstat(stream->fd, &facts) != 0)
        return FAIL_ERRNO(error, ERROR_IO, "cannot open %s", path);
    stream->is_fifo = S_ISFIFO(facts.st_mode);
    if (!stream->is_fifo && !S_ISCHR(facts.st_mode))
        return FAIL(error, ERROR_IO, "%s is neither a device nor a FIFO; read it with file", path);
    if (!serial_port_prepare(stream->fd, stream->baud) && (stream->baud || isatty(stream->fd)))
        return FAIL_ERRNO(error, ERROR_IO, "cannot set %s up as a serial port", path);
    start_line(stream, true);
    return true;
}

/* Opens the stream if that is needed, and reads what has come. */
static bool catch_up(struct line_stream *stream, struct error *error)
{
    if (stream->fd < 0 && !open_stream(stream, error)) {
        file_close(&stream->fd);
        return false;
    }
    read_waiting_bytes(stream);
    return true;
}

/* Waits for bytes, for the time to look at the path again, or for `other_fd`. Returns whether that
 * one is readable. */
static bool await(struct line_stream *stream, int other_fd, int64_t longest_ms)
{
    struct pollfd watched[] = {
        {.fd = stream->fd, .events = POLLIN},
        {.fd = other_fd, .events = POLLIN},
    };
    poll(watched, COUNT_OF(watched), (int)(longest_ms < REOPEN_MS ? longest_ms : REOPEN_MS));
    /* A FIFO that has been replaced gives no sign of that. */
    if (!watched[0].revents && stream->fd >= 0 && !file_is_at(stream->fd, stream->path.data))
        file_close(&stream->fd);
    return watched[1].revents != 0;
}

void line_stream_follow(struct line_stream *stream, int other_fd)
{
    struct error ignored;
    while (!await(stream, other_fd, REOPEN_MS))
        catch_up(stream, &ignored);
}

bool line_stream_take(struct line_stream *stream, int64_t timeout_ms, struct buffer *line,
                      struct error *error)
{
    int64_t asked_ms = clock_uptime_ms();
    for (;;) {
        bool is_open = catch_up(stream, error);
        if (stream->latest.size && stream->latest_ms >= asked_ms - timeout_ms)
            break;
        if (!is_open)
            return false;
        int64_t remaining_ms = asked_ms + timeout_ms - clock_uptime_ms();
        if (remaining_ms <= 0 && stream->had_long_line)
            return FAIL(error, ERROR_IO, "its line is longer than %d bytes", MAX_LINE_BYTES);
        if (remaining_ms <= 0)
            return FAIL(error, ERROR_IO, "no new line has come within the timeout of %s",
                        units_format_duration(timeout_ms).text);
        await(stream, -1, remaining_ms);
    }
    buffer_add(line, (struct span){stream->latest.bytes, stream->latest.size});
    stream->latest.size = 0;
    return line->failed ? FAIL_MEMORY(error) : true;
}
