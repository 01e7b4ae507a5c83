#include "net/tcp.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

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

static void count_burst(struct tcp_socket *socket, bool is_read)
{
    socket->burst_count++;
    socket->answer_count += socket->has_read_last != is_read;
    socket->has_read_last = is_read;
}

ssize_t tcp_read(struct tcp_socket *socket, void *bytes, size_t size, struct error *error)
{
    ssize_t count = recv(socket->fd, bytes, size, 0);
    if (count > 0) {
        socket->read_bytes += (uint64_t)count;
        if (!socket->is_in_burst)
            count_burst(socket, true);
    }
    socket->is_in_burst = count > 0;
    return socket_result(count, error);
}

ssize_t tcp_write(struct tcp_socket *socket, struct span bytes, struct error *error)
{
    ssize_t count = send(socket->fd, bytes.data, bytes.size, MSG_NOSIGNAL);
    if (count > 0) {
        socket->written_bytes += (uint64_t)count;
        count_burst(socket, false);
    }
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
