/* What a channel has learnt about the broker. Its owner may hand that on to the channel of the next
 * connection. Nothing asks for the broker's version: all of this is learnt from refusals. */
#ifndef TARRY_AMQP_CHANNEL_MEMORY_H
#define TARRY_AMQP_CHANNEL_MEMORY_H

#include "delay/ladder.h"

/* A zeroed memory knows nothing. */
struct channel_memory {
    bool has_declared;      /* all of the topology, or has found it there */
    bool is_lacking;        /* part of the topology is missing, so all of it has to be declared */
    bool differs;           /* the destination exists with other settings, and is used as it is */
    enum check_scope scope; /* what the login may check, as far as is known */
    unsigned steps_proved;  /* of declaring everything, if that was cut short */
    struct ladder_checks matched; /* the wait queues that are known to have tarry's settings */
};

bool channel_memory_may_check(const struct channel_memory *memory, enum check_scope needed);
/* Call it after the broker has refused a check. Returns false if nothing is left to give up. */
bool channel_memory_narrow_checks(struct channel_memory *memory);
void channel_memory_widen_checks(struct channel_memory *memory);

#define CHECK_WAIT_QUEUES_WARNING                                                                  \
    "the broker does not let this login check wait queues, so one that is deleted makes "          \
    "messages early; import the permissions that tarry setup --devices FILE --print writes, and "  \
    "upgrade a RabbitMQ 4.2.6 or 4.3.0"

#endif
