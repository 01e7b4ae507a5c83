/* The client's half of AMQP's opening exchange. rabbitmq-c's own amqp_login() would block. */
#ifndef TARRY_AMQP_LOGIN_H
#define TARRY_AMQP_LOGIN_H

#include "amqp/output.h"

enum {
    LOGIN_MAX_CHANNELS = 55,
};

struct login {
    const char *user; /* NULL to log in with the client certificate */
    const char *password;
    const char *vhost;
    const char *connection_name;
    int64_t heartbeat_ms; /* in whole seconds */
};

bool login_answer_start(const struct login *login, const amqp_connection_start_t *start,
                        struct output *output, struct error *error);
bool login_answer_tune(const struct login *login, const amqp_connection_tune_t *tune,
                       struct output *output, struct error *error);
/* Returns how many channels that answer asks for. */
uint16_t login_channel_count(const amqp_connection_tune_t *tune);

#endif
