/* Takes the place of rabbitmq-c's amqp_framing.c, and compiles that with only the methods that
 * tarry uses. The linker cannot leave the others out, since they are cases of two switches.
 *
 * A method that is not listed here fails with AMQP_STATUS_UNKNOWN_METHOD, in either direction. That
 * ends the connection with an error that gives the method's number. */
#include <rabbitmq-c/amqp.h>
#include <rabbitmq-c/framing.h>

#define INLINED static inline __attribute__((always_inline))
INLINED int decode_any(amqp_method_number_t methodNumber, amqp_pool_t *pool, amqp_bytes_t encoded,
                       void **decoded);
INLINED int encode_any(amqp_method_number_t methodNumber, void *decoded, amqp_bytes_t encoded);

#define amqp_decode_method decode_any
#define amqp_encode_method encode_any
#include <amqp_framing.c> /* NOLINT(bugprone-suspicious-include) */
#undef amqp_decode_method
#undef amqp_encode_method

#define DECODES(method)                                                                            \
    case method:                                                                                   \
        return decode_any(method, pool, encoded, decoded)
#define ENCODES(method)                                                                            \
    case method:                                                                                   \
        return encode_any(method, decoded, encoded)

int amqp_decode_method(amqp_method_number_t methodNumber, amqp_pool_t *pool, amqp_bytes_t encoded,
                       void **decoded)
{
    switch (methodNumber) {
        DECODES(AMQP_CONNECTION_START_METHOD);
        DECODES(AMQP_CONNECTION_TUNE_METHOD);
        DECODES(AMQP_CONNECTION_OPEN_OK_METHOD);
        DECODES(AMQP_CONNECTION_CLOSE_METHOD);
        DECODES(AMQP_CONNECTION_CLOSE_OK_METHOD);
        DECODES(AMQP_CONNECTION_BLOCKED_METHOD);
        DECODES(AMQP_CONNECTION_UNBLOCKED_METHOD);
        DECODES(AMQP_CHANNEL_OPEN_OK_METHOD);
        DECODES(AMQP_CHANNEL_FLOW_METHOD);
        DECODES(AMQP_CHANNEL_CLOSE_METHOD);
        DECODES(AMQP_CHANNEL_CLOSE_OK_METHOD);
        DECODES(AMQP_CONFIRM_SELECT_OK_METHOD);
        DECODES(AMQP_EXCHANGE_DECLARE_OK_METHOD);
        DECODES(AMQP_EXCHANGE_BIND_OK_METHOD);
        DECODES(AMQP_QUEUE_DECLARE_OK_METHOD);
        DECODES(AMQP_QUEUE_BIND_OK_METHOD);
        DECODES(AMQP_QUEUE_UNBIND_OK_METHOD);
        DECODES(AMQP_QUEUE_DELETE_OK_METHOD);
        DECODES(AMQP_BASIC_QOS_OK_METHOD);
        DECODES(AMQP_BASIC_CONSUME_OK_METHOD);
        DECODES(AMQP_BASIC_CANCEL_METHOD);
        DECODES(AMQP_BASIC_CANCEL_OK_METHOD);
        DECODES(AMQP_BASIC_DELIVER_METHOD);
        DECODES(AMQP_BASIC_GET_OK_METHOD);
        DECODES(AMQP_BASIC_GET_EMPTY_METHOD);
        DECODES(AMQP_BASIC_RETURN_METHOD);
        DECODES(AMQP_BASIC_ACK_METHOD);
        DECODES(AMQP_BASIC_NACK_METHOD);
        DECODES(AMQP_TX_SELECT_OK_METHOD);
    default:
        return AMQP_STATUS_UNKNOWN_METHOD;
    }
}

int amqp_encode_method(amqp_method_number_t methodNumber, void *decoded, amqp_bytes_t encoded)
{
    switch (methodNumber) {
        ENCODES(AMQP_CONNECTION_START_OK_METHOD);
        ENCODES(AMQP_CONNECTION_TUNE_OK_METHOD);
        ENCODES(AMQP_CONNECTION_OPEN_METHOD);
        ENCODES(AMQP_CONNECTION_CLOSE_METHOD);
        ENCODES(AMQP_CONNECTION_CLOSE_OK_METHOD);
        ENCODES(AMQP_CHANNEL_OPEN_METHOD);
        ENCODES(AMQP_CHANNEL_CLOSE_METHOD);
        ENCODES(AMQP_CHANNEL_CLOSE_OK_METHOD);
        ENCODES(AMQP_CONFIRM_SELECT_METHOD);
        ENCODES(AMQP_EXCHANGE_DECLARE_METHOD);
        ENCODES(AMQP_EXCHANGE_DELETE_METHOD);
        ENCODES(AMQP_EXCHANGE_BIND_METHOD);
        ENCODES(AMQP_QUEUE_DECLARE_METHOD);
        ENCODES(AMQP_QUEUE_BIND_METHOD);
        ENCODES(AMQP_QUEUE_UNBIND_METHOD);
        ENCODES(AMQP_QUEUE_DELETE_METHOD);
        ENCODES(AMQP_BASIC_QOS_METHOD);
        ENCODES(AMQP_BASIC_CONSUME_METHOD);
        ENCODES(AMQP_BASIC_CANCEL_METHOD);
        ENCODES(AMQP_BASIC_GET_METHOD);
        ENCODES(AMQP_BASIC_PUBLISH_METHOD);
        ENCODES(AMQP_BASIC_ACK_METHOD);
        ENCODES(AMQP_TX_SELECT_METHOD);
    default:
        return AMQP_STATUS_UNKNOWN_METHOD;
    }
}
