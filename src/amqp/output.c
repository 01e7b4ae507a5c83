#include "amqp/output.h"

/* This is the only file that includes one of rabbitmq-c's private headers. */
#include <amqp_socket.h>
#include <stdlib.h>

enum {
    /* Only a broker that asks for answers and never reads them gets this far. */
    MAX_UNSENT_BYTES = 64 * 1024,
};

/* To rabbitmq-c this is a socket. All that it does is add to a buffer. */
struct buffer_socket {
    struct amqp_socket_t_ base;
    struct buffer *unsent;
};

static ssize_t add_bytes(void *self, const void *bytes, size_t size, int flags)
{
    (void)flags;
    struct buffer *unsent = ((struct buffer_socket *)self)->unsent;
    buffer_add(unsent, (struct span){bytes, size});
    if (unsent->failed || unsent->size > MAX_UNSENT_BYTES)
        return AMQP_STATUS_NO_MEMORY;
    return (ssize_t)size;
}

bool output_open(struct output *output, struct error *error)
{
    static const struct amqp_socket_class_t socket_class = {.send = add_bytes, .delete = free};
    *output = (struct output){.encoder = amqp_new_connection()};
    if (!output->encoder)
        return FAIL_MEMORY(error);
    struct buffer_socket *socket = malloc(sizeof *socket);
    if (!socket)
        return FAIL_MEMORY(error);
    *socket = (struct buffer_socket){.base = {.klass = &socket_class}, .unsent = &output->unsent};
    amqp_set_socket(output->encoder, &socket->base);
    return true;
}

void output_close(struct output *output)
{
    amqp_destroy_connection(output->encoder);
    buffer_free(&output->unsent);
}

void output_clear(struct output *output)
{
    buffer_free(&output->unsent);
}

static bool check_status(int status, struct error *error)
{
    if (status == AMQP_STATUS_NO_MEMORY)
        return FAIL_MEMORY(error);
    if (status < 0)
        return FAIL(error, ERROR_INTERNAL, "rabbitmq-c error %d", status);
    return true;
}

bool output_add_protocol_header(struct output *output, struct error *error)
{
    return check_status(amqp_send_header(output->encoder), error);
}

bool output_add_frame(struct output *output, const amqp_frame_t *frame, struct error *error)
{
    int status = amqp_send_frame(output->encoder, frame);
    if (status == AMQP_STATUS_UNKNOWN_METHOD)
        return frames_refuse_method(frame->payload.method.id, error);
    return check_status(status, error);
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
