/* Describes the history, a stream on the broker with a copy of each result and health message.
 *
 * A queue that is bound to the destination would keep those messages from being parked. So where
 * the destination parks, the copies are taken from the ladder's exit, just before it. They pass an
 * exchange that picks them by a header. That hands the rest to one that picks them by their keys,
 * for agents that do not set the header. See docs/office.md. */
#ifndef TARRY_FLEET_HISTORY_TOPOLOGY_H
#define TARRY_FLEET_HISTORY_TOPOLOGY_H

#include "config/config.h"
#include "delay/declaration.h"

struct name history_name(const struct config *config);
void history_declare_stream(const struct config *config, struct declarer declarer);
/* `shared` has no id settled. */
void history_declare_routes(const struct config *shared, struct declarer declarer);

/* Whether no wildcard can stand for the id in the keys, so that each device needs routes. */
bool history_needs_device_routes(const struct config *device);
void history_declare_device_routes(const struct config *device, struct declarer declarer);

#endif
