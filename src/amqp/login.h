/* The client's half of AMQP's opening exchange. rabbitmq-c's amqp_login() would block. */
#ifndef TARRY_AMQP_LOGIN_H
#define TARRY_AMQP_LOGIN_H

#include "amqp/connection.h"

void login_answer_start(struct connection *connection, const amqp_connection_start_t *start);
void login_answer_tune(struct connection *connection, const amqp_connection_tune_t *tune);

/* The configured heartbeat, rounded up to AMQP's whole seconds. */
int64_t login_heartbeat_ms(const struct config *config);

#endif
