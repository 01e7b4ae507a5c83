/* Reads and writes a TCP socket that never blocks. */
#ifndef TARRY_NET_TCP_H
#define TARRY_NET_TCP_H

#include "base/error.h"
#include "base/span.h"

#include <sys/types.h>

/* Both return the count, 0 if they would have to wait, or -1. */
ssize_t tcp_read(int fd, void *bytes, size_t size, struct error *error);
ssize_t tcp_write(int fd, struct span bytes, struct error *error);

#endif
