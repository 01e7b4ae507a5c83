#include "amqp/connection.h"

#include "amqp/login.h"
#include "base/units.h"
#include "net/transport.h"
#include "platform/clock.h"

#include <stdio.h>
#include <string.h>

enum {
    /* For the name lookup, and for all from the TCP connection to the login. A cellular link can
     * take most of it. */
    SETUP_TIMEOUT_MS = 30000,
    GOODBYE_TIMEOUT_MS = 300,
    /* Fills a TLS record well, and keeps the buffer small. */
    FLUSH_AT_BYTES = 4096,
    /* A broker with much to say must not starve the rest of the loop. */
    READS_IN_A_TURN = 32,
};

static void check(struct connection *connection, ssize_t status)
{
    if (status >= 0 || connection->error.kind)
        return;
    if (status == AMQP_STATUS_NO_MEMORY)
        error_set(&connection->error, ERROR_SYSTEM, "out of memory");
    else
        error_set(&connection->error, ERROR_INTERNAL, "rabbitmq-c error %d", (int)status);
}

void connection_start(struct connection *connection, const struct credentials *credentials,
                      const struct url *url)
{
    int64_t now_ms = clock_uptime_ms();
    *connection = (struct connection){
        .credentials = credentials,
        .url = url,
        .amqp = amqp_new_connection(),
        .last_heard_ms = now_ms,
        .last_sent_ms = now_ms,
        .has_more_to_read = true,
    };
    frames_open(&connection->frames);
    if (connection->amqp)
        connection->socket =
            transport_attach(connection->amqp, credentials, url, &connection->error);
    check(connection, connection->socket ? AMQP_STATUS_OK : AMQP_STATUS_NO_MEMORY);
}

void connection_free(struct connection *connection)
{
    amqp_destroy_connection(connection->amqp);
    frames_close(&connection->frames);
}

bool connection_is_open(const struct connection *connection)
{
    return connection->state == CONNECTION_OPEN && !connection->error.kind;
}

void connection_send(struct connection *connection, uint16_t channel, amqp_method_number_t method,
                     void *fields)
{
    const amqp_frame_t frame = {AMQP_FRAME_METHOD, channel, .payload.method = {method, fields}};
    connection_send_frame(connection, &frame);
}

void connection_send_frame(struct connection *connection, const amqp_frame_t *frame)
{
    if (!connection->error.kind)
        check(connection, amqp_send_frame(connection->amqp, frame));
}

static void write_unsent(struct connection *connection)
{
    if (!connection->error.kind && transport_flush(connection->socket) > 0)
        connection->last_sent_ms = clock_uptime_ms();
}

bool connection_is_congested(const struct connection *connection)
{
    return connection->error.kind || transport_unsent_bytes(connection->socket) >= FLUSH_AT_BYTES;
}

bool connection_has_room(struct connection *connection)
{
    if (connection_is_congested(connection))
        write_unsent(connection);
    return !connection_is_congested(connection);
}

const char *connection_plugin_advice(struct span reason)
{
    return span_find(reason, span_of("exchange type 'x-delayed-message'"))
               ? "; scheme = plugin needs the plugin rabbitmq_delayed_message_exchange on the "
                 "broker"
               : "";
}

static void take_close(struct connection *connection, const amqp_connection_close_t *close)
{
    connection_send(connection, 0, AMQP_CONNECTION_CLOSE_OK_METHOD,
                    &(amqp_connection_close_ok_t){0});
    write_unsent(connection);
    bool refused =
        connection->state == CONNECTION_LOGGING_IN && close->reply_code != AMQP_INTERNAL_ERROR;
    struct span reason = span_from_amqp(close->reply_text);
    error_set(&connection->error, refused ? ERROR_FORBIDDEN : ERROR_UNAVAILABLE,
              "the broker says: %.*s%s", SPAN_ARGS(reason), connection_plugin_advice(reason));
}

static void take_own_frame(struct connection *connection, const struct frame *frame)
{
    switch (frame->method) {
    case AMQP_CONNECTION_START_METHOD:
        login_answer_start(connection, frame->fields);
        break;
    case AMQP_CONNECTION_TUNE_METHOD:
        login_answer_tune(connection, frame->fields);
        break;
    case AMQP_CONNECTION_OPEN_OK_METHOD:
        connection->state = CONNECTION_OPEN;
        connection->opened_ms = clock_uptime_ms();
        break;
    case AMQP_CONNECTION_BLOCKED_METHOD: {
        struct span reason =
            span_from_amqp(((const amqp_connection_blocked_t *)frame->fields)->reason);
        snprintf(connection->blocked, sizeof connection->blocked, "%.*s",
                 SPAN_ARGS(reason.size ? reason : span_of("alarm")));
        break;
    }
    case AMQP_CONNECTION_UNBLOCKED_METHOD:
        connection->blocked[0] = '\0';
        break;
    case AMQP_CONNECTION_CLOSE_METHOD:
        take_close(connection, frame->fields);
        break;
    case AMQP_CONNECTION_CLOSE_OK_METHOD:
        connection->state = CONNECTION_CLOSED;
        break;
    default:
        break;
    }
}

static bool establish(struct connection *connection)
{
    int status = amqp_socket_open(connection->socket, connection->url->host, connection->url->port);
    if (status == TRANSPORT_WAIT)
        return false;
    check(connection, status);
    if (status == AMQP_STATUS_OK) {
        connection->state = CONNECTION_LOGGING_IN;
        check(connection, amqp_send_header(connection->amqp));
    }
    return status == AMQP_STATUS_OK;
}

static bool receive(struct connection *connection)
{
    connection->has_more_to_read = ++connection->reads_this_turn > READS_IN_A_TURN;
    if (connection->has_more_to_read)
        return false;
    size_t size;
    char *room = frames_room(&connection->frames, &size);
    ssize_t count = transport_receive(connection->socket, room, size);
    if (count <= 0)
        return false;
    connection->frames.end += (size_t)count;
    connection->last_heard_ms = clock_uptime_ms();
    return true;
}

bool connection_read(struct connection *connection, struct frame *frame)
{
    connection->has_more_to_read = false;
    if (connection->error.kind ||
        (connection->state == CONNECTION_DIALLING && !establish(connection)))
        return false;
    while (!connection->error.kind && connection->state != CONNECTION_CLOSED &&
           frames_next(&connection->frames, frame, &connection->error)) {
        if (!frame->type) {
            if (!receive(connection))
                break;
        } else if (frame->channel == 0) {
            take_own_frame(connection, frame);
        } else if (connection->state == CONNECTION_OPEN) {
            return true;
        }
    }
    return false;
}

static int64_t heartbeat_ms(const struct connection *connection)
{
    return login_heartbeat_ms(&connection->credentials->config);
}

static int64_t deadline_ms(const struct connection *connection)
{
    if (connection->state >= CONNECTION_OPEN)
        return connection->last_heard_ms + 2 * heartbeat_ms(connection);
    /* There, each address has a timeout of its own. */
    if (transport_stage(connection->socket) == CONNECT_TCP)
        return INT64_MAX;
    return transport_started_ms(connection->socket) + SETUP_TIMEOUT_MS;
}

static int64_t heartbeat_due_ms(const struct connection *connection)
{
    if (connection->state != CONNECTION_OPEN || transport_unsent_bytes(connection->socket))
        return INT64_MAX;
    return connection->last_sent_ms + heartbeat_ms(connection) / 2;
}

static void write_and_check_deadline(struct connection *connection)
{
    static const char *const stages[] = {
        [CONNECT_DNS] = "DNS lookup",       [CONNECT_TCP] = "TCP connection",
        [CONNECT_PROXY] = "proxy's answer", [CONNECT_TLS] = "TLS handshake",
        [CONNECT_LOGIN] = "login",
    };
    int64_t now_ms = clock_uptime_ms();
    if (now_ms >= heartbeat_due_ms(connection))
        connection_send_frame(connection, &(amqp_frame_t){.frame_type = AMQP_FRAME_HEARTBEAT});
    write_unsent(connection);

    if (connection->error.kind || now_ms < deadline_ms(connection))
        return;
    if (connection->state < CONNECTION_OPEN)
        error_set(&connection->error, ERROR_UNAVAILABLE, "the %s has timed out",
                  stages[transport_stage(connection->socket)]);
    /* A slow disk may have held up this turn since it last read. */
    else if (!poller_await(amqp_get_sockfd(connection->amqp), POLLIN, 0))
        error_set(&connection->error, ERROR_UNAVAILABLE,
                  "nothing has come for two heartbeats of %s",
                  units_format_duration(heartbeat_ms(connection)).text);
}

/* An address can take the TCP connection, and have no working broker behind it. */
static void try_next_address(struct connection *connection)
{
    enum connect_stage stage = transport_stage(connection->socket);
    if (stage >= connection->furthest_stage) {
        connection->furthest_stage = stage;
        connection->furthest_error = connection->error;
    }
    /* A login that is refused would be refused at each. */
    if (connection->error.kind == ERROR_FORBIDDEN ||
        !transport_try_next_address(connection->socket)) {
        connection->error = connection->furthest_error;
        return;
    }
    frames_close(&connection->frames);
    frames_open(&connection->frames);
    connection->state = CONNECTION_DIALLING;
    connection->error.kind = ERROR_NONE;
    connection->has_more_to_read = true;
}

void connection_flush(struct connection *connection)
{
    connection->reads_this_turn = 0;
    if (!connection->error.kind)
        write_and_check_deadline(connection);
    if (connection->error.kind && connection->state < CONNECTION_OPEN && connection->socket)
        try_next_address(connection);
}

void connection_watch(const struct connection *connection, struct poller *poller)
{
    if (connection->error.kind || connection->has_more_to_read) {
        poller_wake_by(poller, 0);
        return;
    }
    transport_watch(connection->socket, poller);
    poller_wake_by(poller, deadline_ms(connection));
    poller_wake_by(poller, heartbeat_due_ms(connection));
}

void connection_close(struct connection *connection)
{
    if (!connection_is_open(connection))
        return;
    amqp_connection_close_t close = {AMQP_REPLY_SUCCESS, amqp_cstring_bytes("goodbye"), 0, 0};
    connection_send(connection, 0, AMQP_CONNECTION_CLOSE_METHOD, &close);
    connection->state = CONNECTION_CLOSING;

    int64_t end_ms = clock_uptime_ms() + GOODBYE_TIMEOUT_MS;
    for (;;) {
        struct frame frame;
        connection_read(connection, &frame);
        connection_flush(connection);
        if (connection->error.kind || connection->state == CONNECTION_CLOSED ||
            clock_uptime_ms() >= end_ms)
            return;
        struct poller poller;
        poller_reset(&poller);
        poller_wake_by(&poller, end_ms);
        connection_watch(connection, &poller);
        poller_sleep(&poller);
    }
}
