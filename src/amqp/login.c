#include "amqp/login.h"

#include "amqp/table.h"

#include <string.h>

static bool offers(const amqp_connection_start_t *start, const char *mechanism)
{
    for (struct span rest = span_from_amqp(start->mechanisms); rest.size;)
        if (span_is(span_cut(&rest, ' '), mechanism))
            return true;
    return false;
}

bool login_answer_start(const struct login *login, const amqp_connection_start_t *start,
                        struct output *output, struct error *error)
{
    const char *mechanism = login->user ? "PLAIN" : "EXTERNAL";
    if (!offers(start, mechanism))
        return FAIL(error, ERROR_FORBIDDEN,
                    "the broker does not offer the login method %s, but %.*s", mechanism,
                    SPAN_ARGS(span_from_amqp(start->mechanisms)));

    amqp_table_entry_t capabilities[] = {
        table_flag("authentication_failure_close"),
        table_flag("connection.blocked"),
        table_flag("consumer_cancel_notify"),
    };
    const amqp_table_t capability_table = {.num_entries = COUNT_OF(capabilities),
                                           .entries = capabilities};
    amqp_table_entry_t properties[] = {
        table_text(span_of("product"), span_of("tarry")),
        table_text(span_of("version"), span_of(TARRY_VERSION)),
        table_text(span_of("connection_name"), span_of(login->connection_name)),
        {.key = amqp_cstring_bytes("capabilities"),
         .value = {.kind = AMQP_FIELD_KIND_TABLE, .value.table = capability_table}},
    };
    struct buffer response = {0};
    if (login->user)
        buffer_printf(&response, "%c%s%c%s", '\0', login->user, '\0', login->password);
    amqp_connection_start_ok_t answer = {
        .client_properties = {.num_entries = COUNT_OF(properties), .entries = properties},
        .mechanism = amqp_cstring_bytes(mechanism),
        .response = amqp_from_span(buffer_span(&response)),
        .locale = amqp_cstring_bytes("en_US"),
    };
    bool is_added = output_add_method(output, 0, AMQP_CONNECTION_START_OK_METHOD, &answer, error);
    buffer_wipe(&response);
    return is_added;
}

uint16_t login_channel_count(const amqp_connection_tune_t *tune)
{
    bool has_fewer_channels = tune->channel_max && tune->channel_max < LOGIN_MAX_CHANNELS;
    return has_fewer_channels ? tune->channel_max : LOGIN_MAX_CHANNELS;
}

bool login_answer_tune(const struct login *login, const amqp_connection_tune_t *tune,
                       struct output *output, struct error *error)
{
    if (tune->frame_max && tune->frame_max < FRAME_MAX_BYTES)
        return FAIL(error, ERROR_PROTOCOL,
                    "the broker's frame_max is below the %d that tarry needs", FRAME_MAX_BYTES);
    amqp_connection_tune_ok_t answer = {
        .channel_max = login_channel_count(tune),
        .frame_max = FRAME_MAX_BYTES,
        .heartbeat = (uint16_t)(login->heartbeat_ms / 1000),
    };
    if (!output_add_method(output, 0, AMQP_CONNECTION_TUNE_OK_METHOD, &answer, error))
        return false;
    amqp_connection_open_t open = {.virtual_host = amqp_cstring_bytes(login->vhost),
                                   .capabilities = amqp_cstring_bytes("")};
    return output_add_method(output, 0, AMQP_CONNECTION_OPEN_METHOD, &open, error);
}
