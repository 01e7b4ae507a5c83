/* Sends one declaration as the AMQP method that makes or checks it. */
#ifndef TARRY_AMQP_DECLARE_H
#define TARRY_AMQP_DECLARE_H

#include "amqp/connection.h"
#include "delay/declaration.h"

/* With `is_passive`, an exchange or a queue is only checked. */
void declare_send(struct connection *connection, uint16_t channel,
                  const struct declaration *declaration, bool is_passive);

#endif
