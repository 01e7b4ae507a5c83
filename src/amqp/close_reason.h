/* Turns the broker's reason for closing a connection or a channel into an error.
 *
 * RabbitMQ gives a few causes no code of their own: a missing plugin, the limits on queues,
 * channels and connections, and a permission that the user lacks. This is the one place that knows
 * them by its words. */
#ifndef TARRY_AMQP_CLOSE_REASON_H
#define TARRY_AMQP_CLOSE_REASON_H

#include "amqp/frames.h"

void close_reason_of_connection(const amqp_connection_close_t *close, bool is_logging_in,
                                struct error *error);
/* `advice` is added to the text, unless the reason itself calls for another. It may be empty. */
void close_reason_of_channel(const amqp_channel_close_t *close, const char *advice,
                             struct error *error);

/* Whether the login or the node may not have so many channels open. */
bool close_reason_is_channel_limit(const amqp_connection_close_t *close);
/* Whether a topic permission forbids the routing key of a message. */
bool close_reason_is_forbidden_key(const amqp_channel_close_t *close);

#endif
