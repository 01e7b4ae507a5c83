/* The policy that keeps a broker's other policies off tarry's queues. Only the one with the highest
 * priority applies to a queue, so this one needs no effect of its own. See docs/hosted-brokers.md.
 */
#ifndef TARRY_FLEET_SHIELD_H
#define TARRY_FLEET_SHIELD_H

#include "config/config.h"

#define SHIELD_PRIORITY "1000000"
/* A policy may not be empty. This key suits every type of queue, and no queue gets so long. */
#define SHIELD_DEFINITION "{\"max-length\":2147483647}"

/* Matches the queues of both delay schemes, and the command queues unless they need their own.
 * `shared` has no id settled. */
void shield_add_pattern(struct buffer *pattern, const struct config *shared);
/* Whether a command queue's name is only an id, so that no pattern tells it from other queues. */
bool shield_needs_one_for_each_device(const struct config *shared);
/* It follows from the pattern, so that two fleets in one virtual host keep a policy each. */
struct name shield_name(struct span pattern);

#endif
