/* Puts a message on the wire, all but its body. See docs/wire-format.md. */
#ifndef TARRY_LINK_ENVELOPE_H
#define TARRY_LINK_ENVELOPE_H

#include "delay/ladder.h"
#include "link/channel.h"

/* `route` is NULL unless the exchange is a ladder's entry. Every publish is mandatory. */
void envelope_send(const struct channel *channel, const char *exchange, struct span routing_key,
                   const struct message *message, const struct ladder_route *route);

#endif
