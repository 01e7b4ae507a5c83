/* Works out how many bytes something has put on the wire, in both directions and with all IP
 * headers. That is what a carrier bills. It uses the kernel's counts of a socket's packets, and
 * estimates them where those are missing: before Linux 4.2, and under qemu-user. */
#ifndef TARRY_NET_WIRE_COST_H
#define TARRY_NET_WIRE_COST_H

#include "net/resolver.h"
#include "net/tcp.h"

/* Returns what a connection has cost so far. Bytes count from the moment in which they are written,
 * and the packets that will close it count from the start. */
uint64_t wire_cost_of_connection(const struct tcp_socket *socket);
/* `failure` is the errno with which the attempt to connect has ended, or 0 if it is abandoned. */
uint64_t wire_cost_of_attempt(const struct tcp_socket *socket, int failure);
/* This is an estimate, since the C library does not tell what it has sent. */
uint64_t wire_cost_of_lookup(const char *host, const struct resolution *resolution);

#endif
