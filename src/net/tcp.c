#include "net/tcp.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

enum {
    LARGEST_HEARTBEAT_BYTES = 37, /* in a record of TLS 1.2 */
};

void tcp_set_error(struct error *error, int cause)
{
    bool is_unreachable = cause == ENETUNREACH || cause == EHOSTUNREACH;
    error_set(error, is_unreachable ? ERROR_NO_NETWORK : ERROR_UNAVAILABLE, "%s", strerror(cause));
}

static ssize_t socket_result(ssize_t count, struct error *error)
{
    if (count > 0)
        return count;
    if (count < 0 && errno == EAGAIN)
        return 0;
    if (count < 0)
        tcp_set_error(error, errno);
    else
        error_set(error, ERROR_UNAVAILABLE, "the broker has hung up");
    return -1;
}

static void count_read(struct tcp_socket *socket, size_t size)
{
    socket->read_bytes += size;
    if (!socket->is_in_burst) {
        socket->burst_count++;
        socket->answer_count += socket->expects_answer;
    }
    socket->expects_answer = false;
}

static void count_write(struct tcp_socket *socket, size_t size)
{
    socket->written_bytes += size;
    socket->burst_count++;
    socket->expects_answer = size > LARGEST_HEARTBEAT_BYTES;
}

ssize_t tcp_read(struct tcp_socket *socket, void *bytes, size_t size, struct error *error)
{
    ssize_t count = recv(socket->fd, bytes, size, 0);
    if (count > 0)
        count_read(socket, (size_t)count);
    socket->is_in_burst = count > 0;
    return socket_result(count, error);
}

ssize_t tcp_write(struct tcp_socket *socket, struct span bytes, struct error *error)
{
    ssize_t count = send(socket->fd, bytes.data, bytes.size, MSG_NOSIGNAL);
    if (count > 0)
        count_write(socket, (size_t)count);
    /* A broker that has hung up may have said why. Report success, so that the caller goes on to
     * read that reason, and then the end of the stream. */
    if (count < 0 && (errno == EPIPE || errno == ECONNRESET))
        return (ssize_t)bytes.size;
    return socket_result(count, error);
}

void tcp_shrink_window(int fd)
{
    const int size_bytes = 0;
    setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &size_bytes, sizeof size_bytes);
}
