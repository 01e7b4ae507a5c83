/* What a channel has learnt of the broker. Its owner may hand that to the next connection's. */
#ifndef TARRY_AMQP_CHANNEL_MEMORY_H
#define TARRY_AMQP_CHANNEL_MEMORY_H

#include "delay/declaration.h"

/* Zeroed, it knows nothing. */
struct channel_memory {
    bool has_declared; /* all of the topology */
    bool differs;      /* the destination exists with other settings, and is used as it is */
    enum check_scope scope;
};

#define CHECK_WAIT_QUEUES_WARNING                                                                  \
    "the broker does not let this login check wait queues, so one that is deleted makes "          \
    "messages early; import the permissions that tarry setup --devices FILE --print writes, and "  \
    "upgrade a RabbitMQ 4.2.6 or 4.3.0"

#endif
