/* Puts a message on the wire, all but its body. See docs/wire-format.md. */
#ifndef TARRY_UPLINK_ENVELOPE_H
#define TARRY_UPLINK_ENVELOPE_H

#include "amqp/channel.h"
#include "delay/ladder.h"
#include "message/message.h"

/* Who the messages are from. */
struct origin {
    const char *app_id;
    const char *user_id; /* the broker checks it against the login */
};

struct envelope {
    const struct origin *origin;
    const char *exchange;
    struct span routing_key;
    bool is_mandatory;
    const struct ladder_route *route; /* NULL unless the exchange is a ladder's entry */
    int64_t plugin_delay_ms;
    struct instant now;
};

void envelope_send(const struct channel *channel, const struct envelope *envelope,
                   const struct message *message);

#endif
