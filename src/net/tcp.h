/* Reads and writes a TCP socket that never blocks. */
#ifndef TARRY_NET_TCP_H
#define TARRY_NET_TCP_H

#include "base/error.h"
#include "base/span.h"

#include <sys/types.h>

/* A socket, and what has gone through it. */
struct tcp_socket {
    int fd;
    bool is_ipv6;
    uint64_t written_bytes;
    uint64_t read_bytes;
    /* A burst is one write, or all that is read without a wait. It is an answer if it is read
     * after a write that was more than a heartbeat. */
    uint64_t burst_count;
    uint64_t answer_count;
    bool expects_answer;
    bool is_in_burst;
};

/* Fills `error` for the errno of a socket call. A missing route gives ERROR_NO_NETWORK. */
void tcp_set_error(struct error *error, int cause);

/* These return the number of bytes, 0 if the call would have to wait, or -1 after a failure. */
ssize_t tcp_read(struct tcp_socket *socket, void *bytes, size_t size, struct error *error);
ssize_t tcp_write(struct tcp_socket *socket, struct span bytes, struct error *error);

/* Makes the socket's receive buffer as small as the kernel allows. */
void tcp_shrink_window(int fd);

#endif
