/* The part of `tarry setup` that declares the history. */
#ifndef TARRY_OFFICE_SETUP_HISTORY_H
#define TARRY_OFFICE_SETUP_HISTORY_H

#include "office/broker_client.h"

/* Declares the stream and the routes that all devices have in common, and adds a report to `out`.
 * Devices work without it, so it only warns if the broker refuses, and returns false. */
bool setup_history_declare(struct broker_client *client, const struct config *shared,
                           struct buffer *out);

#endif
