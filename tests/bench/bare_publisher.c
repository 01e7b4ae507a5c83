/* Usage: bare-publisher PORT CA_FILE VHOST USER PASSWORD EXCHANGE KEY COUNT SIZE [HEADER NUMBER]...
 * Publishes messages of up to 200 bytes with pipelined confirms, and with the properties that
 * tarry's have. It stores nothing and recovers from nothing. */
#include "bare_socket.h"

#include <stdlib.h>

enum {
    WINDOW = 1024,
    FIRST_HEADER = 10,
};

/* Returns the highest tag that is confirmed, once that is at least `tag`. */
static uint64_t await_confirm(amqp_connection_state_t state, uint64_t confirmed, uint64_t tag)
{
    bare_socket_gather(false);
    while (confirmed < tag) {
        amqp_frame_t frame;
        require(!amqp_simple_wait_frame(state, &frame) && frame.frame_type == AMQP_FRAME_METHOD &&
                    frame.payload.method.id == AMQP_BASIC_ACK_METHOD,
                "a publish");
        const amqp_basic_ack_t *ack = frame.payload.method.decoded;
        confirmed = ack->delivery_tag > confirmed ? ack->delivery_tag : confirmed;
        amqp_maybe_release_buffers(state);
    }
    bare_socket_gather(true);
    return confirmed;
}

int main(int count, char **arguments)
{
    static char body[200];
    amqp_table_entry_t headers[16];
    require(count >= FIRST_HEADER && count <= FIRST_HEADER + 32, "reading the arguments");
    size_t body_bytes = strtoul(arguments[9], NULL, 10);
    require(body_bytes <= sizeof body, "reading the size");
    amqp_basic_properties_t properties = {
        ._flags = AMQP_BASIC_HEADERS_FLAG | AMQP_BASIC_DELIVERY_MODE_FLAG |
                  AMQP_BASIC_MESSAGE_ID_FLAG | AMQP_BASIC_TIMESTAMP_FLAG | AMQP_BASIC_APP_ID_FLAG,
        .headers = {0, headers},
        .delivery_mode = 2,
        .message_id = amqp_cstring_bytes("0123456789abcdefghjk"),
        .app_id = amqp_cstring_bytes(arguments[7]),
    };
    for (int i = FIRST_HEADER; i + 1 < count; i += 2)
        headers[properties.headers.num_entries++] = (amqp_table_entry_t){
            amqp_cstring_bytes(arguments[i]),
            {AMQP_FIELD_KIND_I64, .value.i64 = strtoll(arguments[i + 1], NULL, 10)}};

    amqp_connection_state_t state = amqp_new_connection();
    bare_socket_connect(state, arguments[1], arguments[2]);
    require(amqp_login(state, arguments[3], 0, 8192, 0, AMQP_SASL_METHOD_PLAIN, arguments[4],
                       arguments[5])
                        .reply_type == AMQP_RESPONSE_NORMAL &&
                amqp_channel_open(state, 1) && amqp_confirm_select(state, 1),
            "the login");

    uint64_t total = strtoull(arguments[8], NULL, 10);
    uint64_t confirmed = await_confirm(state, 0, 0);
    for (uint64_t tag = 1; tag <= total; tag++) {
        require(!amqp_basic_publish(state, 1, amqp_cstring_bytes(arguments[6]),
                                    amqp_cstring_bytes(arguments[7]), true, false, &properties,
                                    (amqp_bytes_t){body_bytes, body}),
                "a publish");
        if (tag - confirmed == WINDOW)
            confirmed = await_confirm(state, confirmed, confirmed + 1);
    }
    await_confirm(state, confirmed, total);
    return 0;
}
