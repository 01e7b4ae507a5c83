/* Puts a message on the wire, all but its body. See docs/wire-format.md. */
#ifndef TARRY_UPLINK_ENVELOPE_H
#define TARRY_UPLINK_ENVELOPE_H

#include "amqp/channel.h"
#include "delay/ladder.h"

struct envelope {
    const char *exchange;
    struct span routing_key;
    const struct ladder_route *route; /* NULL unless the exchange is a ladder's entry */
    int64_t plugin_delay_ms;
    struct instant now;
};

void envelope_send(const struct channel *channel, const struct envelope *envelope,
                   const struct message *message);

#endif
