/* All that it takes to connect and log in to a broker. The agent and the office commands share it.
 */
#ifndef TARRY_UPLINK_BROKER_ACCESS_H
#define TARRY_UPLINK_BROKER_ACCESS_H

#include "amqp/connection.h"
#include "net/credentials.h"
#include "uplink/envelope.h"

/* socket_transport_new() is the real one. */
typedef struct transport *transport_maker(const struct broker_settings *settings,
                                          const struct credentials *credentials,
                                          const struct url *url, uint64_t *tally_bytes);

struct broker_access {
    const struct broker_settings *settings;
    const struct credentials *credentials;
    const char *id;
    transport_maker *make_transport;
    const struct clock_source *clock;
    uint64_t *tally_bytes; /* to which the transport adds its bytes on the wire, or NULL */
};

/* Starts a connection to that URL. Call connection_free() in any case. */
void broker_access_connect(const struct broker_access *access, const struct url *url,
                           struct connection *connection);
struct origin broker_access_origin(const struct broker_access *access, const struct url *url);
/* Returns the configured heartbeat, rounded up to AMQP's whole seconds. */
int64_t broker_heartbeat_ms(const struct broker_settings *settings);

#endif
