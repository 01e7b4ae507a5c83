/* A client of the local protocol. It passes no time_t or off_t to the C library, so that one
 * archive links with glibc and with musl. */
#include "tarry.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sysexits.h>
#include <unistd.h>

enum {
    /* For each step. An SD card can take seconds over a sync. */
    PATIENCE_MS = 30000,
};

struct writer {
    int fd; /* -1 once the agent has stopped reading */
    size_t size;
    char bytes[256];
};

static int await(int fd, short events)
{
    struct pollfd watched = {.fd = fd, .events = events};
    int count;
    while ((count = poll(&watched, 1, PATIENCE_MS)) < 0 && errno == EINTR)
        continue;
    return count > 0;
}

static void write_bytes(struct writer *writer, const char *bytes, size_t size)
{
    while (size && writer->fd >= 0) {
        ssize_t sent = send(writer->fd, bytes, size, MSG_NOSIGNAL);
        if (sent > 0) {
            bytes += sent;
            size -= (size_t)sent;
        } else if (errno != EAGAIN || !await(writer->fd, POLLOUT)) {
            writer->fd = -1;
        }
    }
}

static void add(struct writer *writer, const char *text)
{
    for (; *text; text++) {
        writer->bytes[writer->size++] = *text;
        if (writer->size == sizeof writer->bytes || *text == '\n') {
            write_bytes(writer, writer->bytes, writer->size);
            writer->size = 0;
        }
    }
}

static void add_text(struct writer *writer, const char *lead, const char *text)
{
    if (!text)
        return;
    add(writer, lead);
    for (; *text; text++) {
        char piece[4] = {*text};
        if ((unsigned char)*text <= ' ' || *text == '%')
            snprintf(piece, sizeof piece, "%%%02X", (unsigned char)*text);
        add(writer, piece);
    }
}

static void add_number(struct writer *writer, const char *lead, int64_t number)
{
    char digits[24];
    snprintf(digits, sizeof digits, "%" PRId64, number);
    add_text(writer, lead, digits);
}

static void write_request(int fd, const struct tarry_message *message, int64_t batch_ms)
{
    struct writer writer = {.fd = fd};
    add(&writer, "tarry/1 send");
    add_text(&writer, " key=", message->key);
    add_text(&writer, " id=", message->id);
    add_text(&writer, " type=", message->type);
    add_text(&writer, " content-type=", message->content_type);
    for (const char *const *header = message->headers; header && *header; header++)
        add_text(&writer, " header=", *header);
    if (message->priority != TARRY_NORMAL)
        add_text(&writer, " priority=", message->priority == TARRY_HIGH ? "high" : "low");
    add_number(&writer, " delay=", message->delay_ms);
    add_number(&writer, " at=", message->at_ms);
    add_number(&writer, " expire=", message->expire_ms);
    add_number(&writer, " command=", message->is_command != 0);
    add_number(&writer, " hold=", message->is_held != 0);
    /* An older agent would refuse the field. */
    if (batch_ms)
        add_number(&writer, " batch=", batch_ms);
    add_number(&writer, " size=", (int64_t)message->size);
    add(&writer, "\n");
    write_bytes(&writer, message->body, message->size);
}

static int answer_with(struct tarry_answer *answer, int code, const char *text)
{
    if (answer)
        snprintf(answer->text, sizeof answer->text, "%.*s", (int)strcspn(text, "\n"), text);
    return code;
}

/* Also after a write has failed, since the agent says why it has stopped reading. */
static int read_answer(int fd, struct tarry_answer *answer)
{
    char line[sizeof answer->text] = "";
    for (size_t size = 0; !strchr(line, '\n') && size + 1 < sizeof line;) {
        ssize_t got = await(fd, POLLIN) ? recv(fd, line + size, sizeof line - size - 1, 0) : 0;
        if (got <= 0)
            return answer_with(answer, EX_IOERR, "the agent has not answered");
        size += (size_t)got;
    }
    if (strncmp(line, "ok ", 3) == 0)
        return answer_with(answer, EX_OK, line + 3);

    char *reason = line;
    long code = strncmp(line, "error ", 6) == 0 ? strtol(line + 6, &reason, 10) : 0;
    if (code < EX__BASE || code > EX__MAX || *reason != ' ')
        return answer_with(answer, EX_PROTOCOL, "what answers on the socket is not tarry");
    return answer_with(answer, (int)code, reason + 1);
}

static int exchange(int fd, const struct tarry_message *message, int64_t batch_ms,
                    struct tarry_answer *answer)
{
    const char *path = message->socket ? message->socket : getenv("TARRY_SOCKET");
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (snprintf(address.sun_path, sizeof address.sun_path, "%s",
                 path && *path ? path : "/run/tarry/tarry.sock") >= (int)sizeof address.sun_path)
        return answer_with(answer, EX_USAGE, "the socket's path is too long");
    if (connect(fd, (struct sockaddr *)&address, sizeof address) != 0)
        return errno == EACCES
                   ? answer_with(answer, EX_NOPERM,
                                 "only the agent's user and [agent] group may send")
                   : answer_with(answer, EX_UNAVAILABLE, "no agent listens on the socket");
    write_request(fd, message, batch_ms);
    return read_answer(fd, answer);
}

int tarry_send_batched(const struct tarry_message *message, int64_t batch_ms,
                       struct tarry_answer *answer)
{
    if (message->delay_ms < 0 || message->at_ms < 0 || message->expire_ms < 0 || batch_ms < 0)
        return answer_with(answer, EX_USAGE, "a delay or a time is negative");
    if (message->size && !message->body)
        return answer_with(answer, EX_USAGE, "the body is NULL, and has a size");
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return answer_with(answer, EX_OSERR, "cannot make a socket");
    int code = exchange(fd, message, batch_ms, answer);
    close(fd);
    return code;
}

int tarry_send_message(const struct tarry_message *message, struct tarry_answer *answer)
{
    return tarry_send_batched(message, 0, answer);
}

int tarry_send(int64_t delay_ms, const void *body, size_t size, const char *key)
{
    const struct tarry_message message = {
        .body = body, .size = size, .key = key, .delay_ms = delay_ms};
    return tarry_send_message(&message, NULL);
}
