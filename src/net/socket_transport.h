/* The real transport. It looks the name up, makes a TCP connection, goes through the proxy if there
 * is one, and speaks TLS if the URL asks for that. */
#ifndef TARRY_NET_SOCKET_TRANSPORT_H
#define TARRY_NET_SOCKET_TRANSPORT_H

#include "net/credentials.h"
#include "net/transport.h"

/* The arguments must outlive the transport. `tally_bytes` may be NULL. Returns NULL if there is no
 * memory. */
struct transport *socket_transport_new(const struct broker_settings *settings,
                                       const struct credentials *credentials, const struct url *url,
                                       uint64_t *tally_bytes);

#endif
