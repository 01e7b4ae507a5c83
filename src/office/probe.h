/* Sends one message through the delay scheme, and measures how long it takes to arrive. */
#ifndef TARRY_OFFICE_PROBE_H
#define TARRY_OFFICE_PROBE_H

#include "office/broker_client.h"

/* `probe` has no body. `memory` says what the login may check. `*measured_ms` is -1 if the broker
 * has taken the probe, but the login may not watch it arrive. */
bool probe_send(struct broker_client *client, const struct destination *destination,
                struct channel_memory memory, struct message *probe, int64_t *measured_ms,
                struct error *error);

#endif
