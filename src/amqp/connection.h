/* One AMQP connection: login, heartbeats and closing. No call waits. The first failure stays in
 * `error`, and makes the later calls do nothing, so the owner looks once in each turn. */
#ifndef TARRY_AMQP_CONNECTION_H
#define TARRY_AMQP_CONNECTION_H

#include "amqp/frames.h"
#include "net/credentials.h"
#include "net/stage.h"
#include "platform/poller.h"

enum connection_state {
    CONNECTION_DIALLING,
    CONNECTION_LOGGING_IN,
    CONNECTION_OPEN,
    CONNECTION_CLOSING,
    CONNECTION_CLOSED,
};

struct connection {
    const struct credentials *credentials;
    const struct url *url;
    amqp_connection_state_t amqp;
    amqp_socket_t *socket;
    enum connection_state state;
    struct error error;
    char blocked[64]; /* why the broker takes no messages for now, or empty */

    /* Of the address that came furthest, among those that have failed. */
    enum connect_stage furthest_stage;
    struct error furthest_error;

    int64_t opened_ms;
    int64_t last_heard_ms;
    int64_t last_sent_ms;
    unsigned reads_this_turn;
    bool has_more_to_read;
    struct frames frames;
};

/* `credentials` must outlive it. Call connection_free() in any case. */
void connection_start(struct connection *connection, const struct credentials *credentials,
                      const struct url *url);
void connection_free(struct connection *connection);
bool connection_is_open(const struct connection *connection);

/* A turn of the loop reads until this returns false, sends what it has, and then flushes. */
bool connection_read(struct connection *connection, struct frame *frame);
void connection_flush(struct connection *connection);
void connection_watch(const struct connection *connection, struct poller *poller);

/* Whether the network keeps up. Whoever has much to send stops while it does not. */
bool connection_has_room(struct connection *connection);
bool connection_is_congested(const struct connection *connection);
void connection_send(struct connection *connection, uint16_t channel, amqp_method_number_t method,
                     void *fields);
void connection_send_frame(struct connection *connection, const amqp_frame_t *frame);

/* What to add to the broker's reason for a close, if that is a missing plugin. RabbitMQ 3 closes
 * the connection for that, and RabbitMQ 4 the channel. */
const char *connection_plugin_advice(struct span reason);
/* Says goodbye, and waits for the answer, but not long. */
void connection_close(struct connection *connection);

#endif
