/* Reads and writes a TCP socket that never blocks. */
#ifndef TARRY_NET_TCP_H
#define TARRY_NET_TCP_H

#include "base/error.h"
#include "base/span.h"

#include <sys/types.h>

/* Fills `error` for the errno of a socket call. A missing route gives ERROR_NO_NETWORK. */
void tcp_set_error(struct error *error, int cause);

/* These return the number of bytes, 0 if the call would have to wait, or -1 after a failure. */
ssize_t tcp_read(int fd, void *bytes, size_t size, struct error *error);
ssize_t tcp_write(int fd, struct span bytes, struct error *error);

/* Makes the socket's receive buffer as small as the kernel allows. */
void tcp_shrink_window(int fd);

#endif
