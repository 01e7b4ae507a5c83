/* Sends a message into its destination's delay scheme. */
#ifndef TARRY_UPLINK_ROUTE_H
#define TARRY_UPLINK_ROUTE_H

#include "delay/ladder.h"
#include "uplink/wait_queues.h"

/* Sends all but the body, after checking or declaring what is on its way. Returns its wait queue's
 * place in the batch plus one, or 0 if it has none. */
unsigned route_message(struct channel *channel, struct ladder_checks *checks, struct batch *batch,
                       const struct message *message, struct instant now);

#endif
