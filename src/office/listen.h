/* Watches the messages that reach a destination, through a queue that ends with the connection. */
#ifndef TARRY_OFFICE_LISTEN_H
#define TARRY_OFFICE_LISTEN_H

#include "office/broker_client.h"
#include "uplink/consumer_callbacks.h"

struct listener {
    struct consumer_callbacks callbacks;
    /* These two get the owner of the callbacks as well. */
    void (*has_subscribed)(void *owner);
    bool (*is_done)(void *owner);
};

/* Consumes the messages with that key until the listener is done. */
bool listen_to_destination(struct broker_client *client, const struct destination *destination,
                           const char *key, bool may_declare, const struct listener *listener,
                           struct error *error);

#endif
