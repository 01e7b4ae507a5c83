/* The least TLS that rabbitmq-c can work on: one blocking connection to localhost. */
#ifndef TARRY_BENCH_BARE_SOCKET_H
#define TARRY_BENCH_BARE_SOCKET_H

#include <rabbitmq-c/amqp.h>
#include <stdbool.h>

/* Ends the program unless it holds. */
void require(bool holds, const char *what);

void bare_socket_connect(amqp_connection_state_t state, const char *port, const char *ca_file);
/* Whether writes are gathered into records of 4 KiB, as tarry's are. Turning it off flushes. */
void bare_socket_gather(bool gathers);

#endif
