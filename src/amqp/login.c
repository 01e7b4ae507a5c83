#include "amqp/login.h"

#include "amqp/table.h"

#include <mbedtls/platform_util.h>

enum {
    CHANNEL_MAX = 8,
};

static bool offers(const amqp_connection_start_t *start, const char *mechanism)
{
    for (struct span rest = span_from_amqp(start->mechanisms); rest.size;)
        if (span_is(span_cut(&rest, ' '), mechanism))
            return true;
    return false;
}

static void add_plain_response(struct buffer *out, const struct connection *connection)
{
    const struct url *url = connection->url;
    const char *password = url->password ? url->password : connection->credentials->password.data;
    buffer_printf(out, "%c%s%c%s", '\0', url->user ? url->user : "guest", '\0',
                  url->user ? password : "guest");
}

void login_answer_start(struct connection *connection, const amqp_connection_start_t *start)
{
    bool external = !connection->url->user && connection->credentials->identity;
    const char *mechanism = external ? "EXTERNAL" : "PLAIN";
    if (!offers(start, mechanism)) {
        error_set(&connection->error, ERROR_FORBIDDEN,
                  "the broker does not offer the login method %s, but %.*s", mechanism,
                  SPAN_ARGS(span_from_amqp(start->mechanisms)));
        return;
    }

    amqp_table_entry_t capabilities[] = {
        table_flag("authentication_failure_close"),
        table_flag("connection.blocked"),
        table_flag("consumer_cancel_notify"),
    };
    amqp_table_entry_t properties[] = {
        table_text(span_of("product"), span_of("tarry")),
        table_text(span_of("version"), span_of(TARRY_VERSION)),
        table_text(span_of("connection_name"), span_of(connection->credentials->config.id)),
        {amqp_cstring_bytes("capabilities"),
         {AMQP_FIELD_KIND_TABLE, .value.table = {COUNT_OF(capabilities), capabilities}}},
    };
    struct buffer response = {0};
    if (!external)
        add_plain_response(&response, connection);
    amqp_connection_start_ok_t answer = {
        .client_properties = {COUNT_OF(properties), properties},
        .mechanism = amqp_cstring_bytes(mechanism),
        .response = amqp_from_span(buffer_span(&response)),
        .locale = amqp_cstring_bytes("en_US"),
    };
    connection_send(connection, 0, AMQP_CONNECTION_START_OK_METHOD, &answer);
    mbedtls_platform_zeroize(response.data, response.size);
    buffer_free(&response);
}

int64_t login_heartbeat_ms(const struct config *config)
{
    return (config->broker.heartbeat_ms + 999) / 1000 * 1000;
}

void login_answer_tune(struct connection *connection, const amqp_connection_tune_t *tune)
{
    if (tune->frame_max && tune->frame_max < FRAME_MAX_BYTES) {
        error_set(&connection->error, ERROR_PROTOCOL,
                  "the broker's frame_max is below the %d that tarry needs", FRAME_MAX_BYTES);
        return;
    }
    bool fewer_channels = tune->channel_max && tune->channel_max < CHANNEL_MAX;
    amqp_connection_tune_ok_t answer = {
        .channel_max = fewer_channels ? tune->channel_max : CHANNEL_MAX,
        .frame_max = FRAME_MAX_BYTES,
        .heartbeat = (uint16_t)(login_heartbeat_ms(&connection->credentials->config) / 1000),
    };
    amqp_connection_open_t open = {amqp_cstring_bytes(connection->url->vhost),
                                   amqp_cstring_bytes(""), 0};
    connection_send(connection, 0, AMQP_CONNECTION_TUNE_OK_METHOD, &answer);
    connection_send(connection, 0, AMQP_CONNECTION_OPEN_METHOD, &open);
}
