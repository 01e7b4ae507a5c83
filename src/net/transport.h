/* rabbitmq-c's socket class, on Mbed TLS or plain TCP. No call blocks:
 * - amqp_socket_open() returns TRANSPORT_WAIT until the handshake is done, and is called again;
 * - sending only gathers bytes, until transport_flush();
 * - receiving returns TRANSPORT_WAIT when there is nothing. */
#ifndef TARRY_NET_TRANSPORT_H
#define TARRY_NET_TRANSPORT_H

#include "net/credentials.h"
#include "net/stage.h"
#include "platform/poller.h"

#include <rabbitmq-c/amqp.h>
#include <sys/types.h>

enum {
    TRANSPORT_WAIT = -0x1301,
};

/* The connection owns the socket. Its failures are explained in `*error`. NULL with no memory. */
amqp_socket_t *transport_attach(amqp_connection_state_t state,
                                const struct credentials *credentials, const struct url *url,
                                struct error *error);

ssize_t transport_receive(amqp_socket_t *socket, void *bytes, size_t size);
/* Writes what the network takes at once. Returns how much that was, or -1. */
ssize_t transport_flush(amqp_socket_t *socket);
size_t transport_unsent_bytes(const amqp_socket_t *socket);
void transport_watch(const amqp_socket_t *socket, struct poller *poller);
enum connect_stage transport_stage(const amqp_socket_t *socket);
/* The uptime at which the name lookup began, or else the TCP connection was made. */
int64_t transport_started_ms(const amqp_socket_t *socket);
/* Closes it, so that opening goes on with the host's next address. False if there is none. */
bool transport_try_next_address(amqp_socket_t *socket);

#endif
