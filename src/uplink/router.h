/* Sends messages into their destination's delay scheme, on one channel. Before each, it checks or
 * declares the queues that are on its way. */
#ifndef TARRY_UPLINK_ROUTER_H
#define TARRY_UPLINK_ROUTER_H

#include "uplink/envelope.h"
#include "uplink/wait_queues.h"

struct router {
    struct channel *channel;
    const struct destination *destination;
    struct name entry; /* of the ladder */
    struct origin origin;
    struct wait_queues *wait_queues;
    struct ladder_checks checks;
};

void router_open(struct router *router, struct channel *channel,
                 const struct destination *destination, struct origin origin,
                 struct wait_queues *wait_queues);
/* Call it when the channel has been closed, so that each queue is checked anew. */
void router_forget_checks(struct router *router);
/* Call it when all that it has sent has been confirmed. */
void router_note_checks_passed(struct router *router);

/* Returns the exchange that the message would be published to. */
struct name router_exchange(const struct destination *destination, const struct message *message,
                            struct instant now);
/* Sends all but the body. Returns the place of its queue in `wait_queues` plus one, or 0 if it has
 * none there. */
unsigned router_send(struct router *router, const struct message *message, struct instant now);
/* Sends a whole message that has just been accepted, for a sender that has no router. */
void router_send_one(struct channel *channel, const struct destination *destination,
                     struct origin origin, const struct message *message);

#endif
