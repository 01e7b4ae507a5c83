#include "platform/reader_process.h"

#include "platform/file.h"
#include "platform/file_reader.h"
#include "platform/line_stream.h"
#include "platform/wildcard.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#define AGENT_FD STDIN_FILENO

bool reader_process_is_this_one(void)
{
    return getenv(READER_PROCESS_VARIABLE) != NULL;
}

static void receive_or_exit(void *bytes, size_t size)
{
    if (!bytes || recv(AGENT_FD, bytes, size, MSG_WAITALL) != (ssize_t)size)
        _exit(0);
}

static void send_answer(struct span bytes, bool has_failed)
{
    const struct read_answer answer = {.size_bytes = bytes.size, .has_failed = has_failed};
    file_write_all(AGENT_FD, (struct span){(const char *)&answer, sizeof answer});
    file_write_all(AGENT_FD, bytes);
}

static bool read_file(const char *pattern, int64_t limit_bytes, struct buffer *value,
                      struct error *error)
{
    struct buffer path = {0};
    bool is_read = wildcard_resolve(pattern, &path, error);
    /* The agent sees for itself that a value is too large. */
    if (is_read && !file_read(path.data, (size_t)limit_bytes, value) &&
        value->size <= (size_t)limit_bytes)
        is_read = FAIL_ERRNO(error, ERROR_IO, "cannot read %s", path.data);
    buffer_free(&path);
    return is_read;
}

_Noreturn void reader_process_run(void)
{
    prctl(PR_SET_NAME, READER_PROCESS_NAME);
    /* A reload that is sent to every process of the program must not close a stream. */
    signal(SIGHUP, SIG_IGN);
    struct line_stream *stream = NULL;
    struct buffer path = {0};
    for (;;) {
        struct read_request request;
        if (TARRY_WITH_STREAMS && stream)
            line_stream_follow(stream, AGENT_FD);
        receive_or_exit(&request, sizeof request);
        receive_or_exit(buffer_room(&path, request.path_bytes), request.path_bytes);

        struct buffer value = {0};
        struct error error;
        bool is_read;
        if (TARRY_WITH_STREAMS && request.is_stream) {
            if (!stream)
                stream = line_stream_new(path.data, request.baud);
            is_read = stream ? line_stream_take(stream, request.timeout_ms, &value, &error)
                             : FAIL_MEMORY(&error);
        } else {
            is_read = read_file(path.data, request.limit_bytes, &value, &error);
        }
        send_answer(is_read ? buffer_span(&value) : span_of(error.text), !is_read);
        buffer_free(&value);
    }
}
