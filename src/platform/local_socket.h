/* The Unix socket between senders and the agent. Only local_socket_connect() can block, for up to 2
 * s. A call that fails returns -1, and sets errno. */
#ifndef TARRY_PLATFORM_LOCAL_SOCKET_H
#define TARRY_PLATFORM_LOCAL_SOCKET_H

#include "base/span.h"

#include <sys/types.h>

enum {
    LOCAL_SOCKET_MAX_PATH_BYTES = 107,
};

/* Listens at `path`, and replaces an old socket there that nobody listens on. Only the owner and
 * `group` may connect. */
int local_socket_listen(const char *path, gid_t group);
int local_socket_accept(int listener);
/* Whether the other end is root, or this process's own user. */
bool local_socket_peer_may_signal(int fd);
void local_socket_remove(const char *path);

int local_socket_connect(const char *path);
ssize_t local_socket_send(int fd, struct span bytes);

#endif
