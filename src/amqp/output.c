#include "amqp/output.h"

#include <endian.h>
#include <string.h>

enum {
    /* Only a broker that asks for answers and never reads them gets this far. */
    MAX_UNSENT_BYTES = 64 * 1024,
    MAX_PAYLOAD_BYTES = FRAME_MAX_BYTES - FRAME_OVERHEAD_BYTES,
};

void output_clear(struct output *output)
{
    buffer_free(&output->unsent);
}

static void put_big_endian(char *bytes, size_t size, uint64_t value)
{
    value = htobe64(value);
    memcpy(bytes, (const char *)&value + sizeof value - size, size);
}

static bool check_unsent(const struct output *output, struct error *error)
{
    if (output->unsent.failed || output->unsent.size > MAX_UNSENT_BYTES)
        return FAIL_MEMORY(error);
    return true;
}

bool output_add_protocol_header(struct output *output, struct error *error)
{
    static const char header[] = {'A', 'M', 'Q', 'P', 0, 0, 9, 1};
    buffer_add(&output->unsent, (struct span){header, sizeof header});
    return check_unsent(output, error);
}

/* These three return the size of the payload, or one of rabbitmq-c's negative statuses. */
static int encode_method(const amqp_method_t *method, char *payload)
{
    const amqp_bytes_t rest = {.len = MAX_PAYLOAD_BYTES - FRAME_METHOD_ID_BYTES,
                               .bytes = payload + FRAME_METHOD_ID_BYTES};
    put_big_endian(payload, FRAME_METHOD_ID_BYTES, method->id);
    int size = amqp_encode_method(method->id, method->decoded, rest);
    return size < 0 ? size : FRAME_METHOD_ID_BYTES + size;
}

static int encode_header(const amqp_frame_t *frame, char *payload)
{
    const amqp_bytes_t rest = {.len = MAX_PAYLOAD_BYTES - FRAME_CONTENT_HEAD_BYTES,
                               .bytes = payload + FRAME_CONTENT_HEAD_BYTES};
    put_big_endian(payload, 2, AMQP_BASIC_CLASS);
    put_big_endian(payload + 2, 2, 0); /* the weight, which AMQP does not use */
    put_big_endian(payload + 4, 8, frame->payload.properties.body_size);
    int size = amqp_encode_properties(AMQP_BASIC_CLASS, frame->payload.properties.decoded, rest);
    return size < 0 ? size : FRAME_CONTENT_HEAD_BYTES + size;
}

static int encode_payload(const amqp_frame_t *frame, char *payload)
{
    const amqp_bytes_t *body = &frame->payload.body_fragment;
    switch (frame->frame_type) {
    case AMQP_FRAME_METHOD:
        return encode_method(&frame->payload.method, payload);
    case AMQP_FRAME_HEADER:
        return encode_header(frame, payload);
    case AMQP_FRAME_BODY:
        if (body->len > MAX_PAYLOAD_BYTES)
            return AMQP_STATUS_BAD_AMQP_DATA;
        memcpy(payload, body->bytes, body->len);
        return (int)body->len;
    default: /* a heartbeat */
        return 0;
    }
}

bool output_add_frame(struct output *output, const amqp_frame_t *frame, struct error *error)
{
    /* The first room is for two frames, so that a backlog does not make the buffer grow in steps.
     */
    char *bytes =
        buffer_room(&output->unsent, output->unsent.size ? FRAME_MAX_BYTES : 2 * FRAME_MAX_BYTES);
    if (!bytes)
        return FAIL_MEMORY(error);
    int size = encode_payload(frame, bytes + FRAME_HEAD_BYTES);
    if (size == AMQP_STATUS_UNKNOWN_METHOD)
        return frames_refuse_method(frame->payload.method.id, error);
    if (size < 0)
        return FAIL(error, ERROR_INTERNAL, "rabbitmq-c error %d", size);
    put_big_endian(bytes, 1, frame->frame_type);
    put_big_endian(bytes + 1, 2, frame->channel);
    put_big_endian(bytes + 3, 4, (uint64_t)size);
    bytes[FRAME_HEAD_BYTES + size] = (char)AMQP_FRAME_END;
    buffer_use_room(&output->unsent, (size_t)size + FRAME_OVERHEAD_BYTES);
    return check_unsent(output, error);
}

bool output_add_method(struct output *output, uint16_t channel, amqp_method_number_t method,
                       void *fields, struct error *error)
{
    const amqp_frame_t frame = {
        .frame_type = AMQP_FRAME_METHOD,
        .channel = channel,
        .payload.method = {.id = method, .decoded = fields},
    };
    return output_add_frame(output, &frame, error);
}

size_t output_size(const struct output *output)
{
    return output->unsent.size;
}

ssize_t output_write(struct output *output, struct transport *transport, struct error *error)
{
    struct span rest = buffer_span(&output->unsent);
    while (rest.size) {
        ssize_t count = transport->calls->write(transport, rest, error);
        if (count < 0)
            return -1;
        if (count == 0)
            break;
        rest = span_after(rest, (size_t)count);
    }
    size_t written = output->unsent.size - rest.size;
    buffer_drop_front(&output->unsent, written);
    return (ssize_t)written;
}
