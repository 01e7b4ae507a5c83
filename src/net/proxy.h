/* Asks an HTTP proxy for a tunnel to the broker, with CONNECT. No call blocks. */
#ifndef TARRY_NET_PROXY_H
#define TARRY_NET_PROXY_H

#include "base/buffer.h"
#include "config/url.h"
#include "net/progress.h"
#include "net/tcp.h"

/* A zeroed tunnel has not begun yet. */
struct proxy_tunnel {
    bool has_begun;
    struct buffer request; /* what is not yet sent */
    struct buffer answer;
};

/* Call it again after each wait, until it is done or has failed. */
enum progress proxy_step(struct proxy_tunnel *tunnel, struct tcp_socket *socket,
                         const struct url *proxy, const struct url *broker, struct error *error);
bool proxy_wants_to_write(const struct proxy_tunnel *tunnel);
/* Frees the tunnel's buffers and zeroes it, so that it can be used again. */
void proxy_close(struct proxy_tunnel *tunnel);

#endif
