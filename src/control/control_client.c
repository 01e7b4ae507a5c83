#include "control/control_client.h"

#include "platform/file.h"
#include "platform/local_socket.h"
#include "platform/poller.h"

#include <errno.h>
#include <string.h>

enum {
    PATIENCE_MS = 5000,
};

bool control_client_exchange(int fd, struct span requests, size_t line_count,
                             struct buffer *answers)
{
    while (line_count) {
        if (!poller_await(fd, requests.size ? POLLIN | POLLOUT : POLLIN, PATIENCE_MS))
            return false;
        ssize_t sent = requests.size ? local_socket_send(fd, requests) : 0;
        /* An agent that has hung up may have said why, so reading goes on. */
        if (sent >= 0 || errno != EAGAIN)
            requests = span_after(requests, sent >= 0 ? (size_t)sent : requests.size);

        size_t before = answers->size;
        ssize_t got = file_read_some(fd, 4096, answers);
        if (got == 0 || (got < 0 && errno != EAGAIN))
            return false;
        for (size_t i = before; i < answers->size && line_count; i++)
            if (answers->data[i] == '\n')
                line_count--;
    }
    return true;
}

static enum error_kind read_kind(struct span digits)
{
    int64_t code;
    if (!span_to_number(digits, &code) || code > UINT8_MAX)
        return ERROR_NONE;
    enum error_kind kind = error_kind_of_exit_code((int)code);
    /* A full spool is the only reason for which the agent says to try later. */
    return kind == ERROR_TRY_LATER ? ERROR_SPOOL_FULL : kind;
}

enum answer_result control_client_take_answer(struct span *answers, struct span *value,
                                              struct error *error)
{
    if (!answers->size || !memchr(answers->data, '\n', answers->size))
        return ANSWER_MISSING;
    *value = span_cut(answers, '\n');
    struct span word = span_cut(value, ' ');
    if (span_is(word, "ok"))
        return ANSWER_OK;
    enum error_kind kind = read_kind(span_cut(value, ' '));
    if (span_is(word, "error") && kind != ERROR_NONE)
        error_set(error, kind, "%.*s", SPAN_ARGS(*value));
    else
        error_set(error, ERROR_PROTOCOL, "what answers on the socket is not tarry");
    return ANSWER_FAILED;
}
