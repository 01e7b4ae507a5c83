/* Makes or checks a topology on the broker, and waits for the result. */
#ifndef TARRY_OFFICE_DECLARE_TOPOLOGY_H
#define TARRY_OFFICE_DECLARE_TOPOLOGY_H

#include "office/broker_client.h"

/* `learnt->differs` tells whether the destination existed with other settings. */
bool declare_topology(struct broker_client *client, const struct topology *topology,
                      struct channel_memory *learnt, struct error *error);
/* Changes nothing, and checks as much as the login may. `learnt->scope` tells how much that was. */
bool inspect_topology(struct broker_client *client, const struct topology *topology,
                      struct channel_memory *learnt, struct error *error);

#endif
