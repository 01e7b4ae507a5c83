/* The bytes that wait to be written to the broker. rabbitmq-c encodes each frame into them. It
 * never sees the real socket, because its own calls would block. */
#ifndef TARRY_AMQP_OUTPUT_H
#define TARRY_AMQP_OUTPUT_H

#include "amqp/frames.h"
#include "base/buffer.h"
#include "net/transport.h"

/* An output must not move once it is open. */
struct output {
    amqp_connection_state_t encoder;
    struct buffer unsent;
};

/* Call output_close() whatever the result. */
bool output_open(struct output *output, struct error *error);
void output_close(struct output *output);
void output_clear(struct output *output);

bool output_add_protocol_header(struct output *output, struct error *error);
bool output_add_frame(struct output *output, const amqp_frame_t *frame, struct error *error);
bool output_add_method(struct output *output, uint16_t channel, amqp_method_number_t method,
                       void *fields, struct error *error);

size_t output_size(const struct output *output);
/* Writes what the transport takes at once. Returns how much that was, or -1. */
ssize_t output_write(struct output *output, struct transport *transport, struct error *error);

#endif
