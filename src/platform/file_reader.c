#include "platform/file_reader.h"

#include "platform/child.h"
#include "platform/file.h"

#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    READS_IN_A_TURN = 16,
};

bool file_reader_start(struct file_reader *reader)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    pid_t id = fork();
    if (id == 0)
        child_become_reader(ends[1]);
    file_close(&ends[1]);
    if (id < 0) {
        file_close(&ends[0]);
        return false;
    }
    *reader = (struct file_reader){.id = id, .fd = ends[0]};
    return true;
}

bool file_reader_ask(const struct file_reader *reader, struct read_request request,
                     const char *path)
{
    request.path_bytes = strlen(path) + 1;
    struct iovec parts[] = {
        {.iov_base = &request, .iov_len = sizeof request},
        {.iov_base = (char *)path, .iov_len = request.path_bytes},
    };
    /* The socket is empty, so it takes all of this or nothing. */
    const struct msghdr message = {.msg_iov = parts, .msg_iovlen = COUNT_OF(parts)};
    return sendmsg(reader->fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
}

enum reader_news file_reader_receive(const struct file_reader *reader, struct buffer *received)
{
    for (int reads = 0; reads < READS_IN_A_TURN; reads++) {
        char chunk[4096];
        ssize_t got = recv(reader->fd, chunk, sizeof chunk, MSG_DONTWAIT);
        if (got <= 0)
            return got < 0 && errno == EAGAIN ? READER_BUSY : READER_BROKEN;
        buffer_add(received, (struct span){chunk, (size_t)got});
        if (received->failed)
            return READER_BROKEN;

        struct read_answer answer;
        if (received->size < sizeof answer)
            continue;
        memcpy(&answer, received->data, sizeof answer);
        if (received->size - sizeof answer == answer.size_bytes) {
            buffer_drop_front(received, sizeof answer);
            return answer.has_failed ? READER_HAS_ERROR : READER_HAS_VALUE;
        }
    }
    return READER_BUSY;
}

void file_reader_kill(struct file_reader *reader)
{
    if (!reader->id)
        return;
    kill(reader->id, SIGKILL);
    file_close(&reader->fd);
}

bool file_reader_take_exit(struct file_reader *reader, pid_t process)
{
    if (reader->id != process)
        return false;
    file_close(&reader->fd);
    *reader = (struct file_reader){0};
    return true;
}
