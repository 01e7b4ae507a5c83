/* The shield is a policy that keeps a broker's other policies off tarry's queues. RabbitMQ applies
 * only the policy with the highest priority to a queue, so the shield needs no effect of its own.
 * See docs/hosted-brokers.md. */
#ifndef TARRY_FLEET_SHIELD_H
#define TARRY_FLEET_SHIELD_H

#include "config/config.h"

#define SHIELD_PRIORITY "1000000"
/* A policy may not be empty. This key suits every type of queue, and no queue gets so long. */
#define SHIELD_DEFINITION "{\"max-length\":2147483647}"

/* Ends the pattern of a command queue's name, so that it matches the cancel queue too. */
#define SHIELD_QUEUE_TAIL "(" CANCEL_QUEUE_SUFFIX ")?$"

/* Adds a pattern that matches the queues of the delay schemes. It also matches the command queues,
 * unless each needs a shield of its own. `shared` must still have "<id>" in its names. */
void shield_add_pattern(struct buffer *pattern, const struct config *shared);
/* Whether a command queue's name is only an id, so that no pattern tells it from other queues. */
bool shield_needs_one_for_each_device(const struct config *shared);
/* Returns the policy's name. It is derived from the pattern, so that two fleets in one virtual host
 * each keep their own policy. */
struct name shield_name(struct span pattern);

#endif
