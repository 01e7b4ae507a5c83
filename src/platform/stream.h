/* Writes to a stream that other processes share, such as standard error, without waiting for its
 * reader. O_NONBLOCK is no way to do that, because it would apply to those processes too. */
#ifndef TARRY_PLATFORM_STREAM_H
#define TARRY_PLATFORM_STREAM_H

#include "base/span.h"

#include <sys/types.h>

/* Writes as much as the stream takes now, and returns how much that is, which may be 0. If the
 * stream is broken, it returns -1 and sets errno. It uses SIGALRM. */
ssize_t stream_write_promptly(int fd, struct span bytes);

#endif
