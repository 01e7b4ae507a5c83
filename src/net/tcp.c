#include "net/tcp.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

static ssize_t socket_result(ssize_t count, struct error *error)
{
    if (count > 0)
        return count;
    if (count < 0 && errno == EAGAIN)
        return 0;
    error_set(error, ERROR_UNAVAILABLE, "%s", count ? strerror(errno) : "the broker has hung up");
    return -1;
}

ssize_t tcp_read(int fd, void *bytes, size_t size, struct error *error)
{
    return socket_result(recv(fd, bytes, size, 0), error);
}

ssize_t tcp_write(int fd, struct span bytes, struct error *error)
{
    ssize_t count = send(fd, bytes.data, bytes.size, MSG_NOSIGNAL);
    /* A broker that has hung up may have said why. Reading finds that, and then the end. */
    if (count < 0 && (errno == EPIPE || errno == ECONNRESET))
        return (ssize_t)bytes.size;
    return socket_result(count, error);
}
