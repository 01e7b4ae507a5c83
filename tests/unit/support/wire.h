/* AMQP 0-9-1 on the wire, as far as the scripted broker needs it. It shares no code with rabbitmq-c
 * or with tarry, so that it checks what they send. */
#ifndef TARRY_TESTS_WIRE_H
#define TARRY_TESTS_WIRE_H

#include "base/buffer.h"

enum wire_frame_type {
    WIRE_METHOD = 1,
    WIRE_HEADER = 2,
    WIRE_BODY = 3,
    WIRE_HEARTBEAT = 8,
};

#define WIRE_ID(class, method) ((class) << 16 | (method))

enum wire_method {
    WIRE_CONNECTION_START = WIRE_ID(10, 10),
    WIRE_CONNECTION_START_OK = WIRE_ID(10, 11),
    WIRE_CONNECTION_TUNE = WIRE_ID(10, 30),
    WIRE_CONNECTION_TUNE_OK = WIRE_ID(10, 31),
    WIRE_CONNECTION_OPEN = WIRE_ID(10, 40),
    WIRE_CONNECTION_OPEN_OK = WIRE_ID(10, 41),
    WIRE_CONNECTION_CLOSE = WIRE_ID(10, 50),
    WIRE_CONNECTION_CLOSE_OK = WIRE_ID(10, 51),
    WIRE_CONNECTION_BLOCKED = WIRE_ID(10, 60),
    WIRE_CONNECTION_UNBLOCKED = WIRE_ID(10, 61),
    WIRE_CHANNEL_OPEN = WIRE_ID(20, 10),
    WIRE_CHANNEL_OPEN_OK = WIRE_ID(20, 11),
    WIRE_CHANNEL_CLOSE = WIRE_ID(20, 40),
    WIRE_CHANNEL_CLOSE_OK = WIRE_ID(20, 41),
    WIRE_EXCHANGE_DECLARE = WIRE_ID(40, 10),
    WIRE_EXCHANGE_BIND = WIRE_ID(40, 30),
    WIRE_QUEUE_DECLARE = WIRE_ID(50, 10),
    WIRE_QUEUE_DECLARE_OK = WIRE_ID(50, 11),
    WIRE_QUEUE_BIND = WIRE_ID(50, 20),
    WIRE_QUEUE_UNBIND = WIRE_ID(50, 50),
    WIRE_QUEUE_UNBIND_OK = WIRE_ID(50, 51),
    WIRE_BASIC_QOS = WIRE_ID(60, 10),
    WIRE_BASIC_QOS_OK = WIRE_ID(60, 11),
    WIRE_BASIC_CONSUME = WIRE_ID(60, 20),
    WIRE_BASIC_CONSUME_OK = WIRE_ID(60, 21),
    WIRE_BASIC_CANCEL = WIRE_ID(60, 30),
    WIRE_BASIC_CANCEL_OK = WIRE_ID(60, 31),
    WIRE_BASIC_PUBLISH = WIRE_ID(60, 40),
    WIRE_BASIC_RETURN = WIRE_ID(60, 50),
    WIRE_BASIC_DELIVER = WIRE_ID(60, 60),
    WIRE_BASIC_GET = WIRE_ID(60, 70),
    WIRE_BASIC_GET_EMPTY = WIRE_ID(60, 72),
    WIRE_BASIC_ACK = WIRE_ID(60, 80),
    WIRE_BASIC_NACK = WIRE_ID(60, 120),
    WIRE_CONFIRM_SELECT = WIRE_ID(85, 10),
    WIRE_TX_SELECT = WIRE_ID(90, 10),
    WIRE_TX_SELECT_OK = WIRE_ID(90, 11),
    WIRE_TX_COMMIT_OK = WIRE_ID(90, 21),
};

struct wire_frame {
    enum wire_frame_type type;
    unsigned channel;
    struct span payload;
};

/* Takes a frame off the front of `bytes`. Returns false if it is not whole yet. */
bool wire_take_frame(struct span *bytes, struct wire_frame *frame);
uint64_t wire_take_number(struct span *bytes, size_t size);
/* Takes a text or a table, whose size comes first and has `size_bytes`. */
struct span wire_take_text(struct span *bytes, size_t size_bytes);

struct wire_properties {
    uint64_t body_size;
    struct span headers;
    struct span id;
    struct span correlation_id;
    struct span type;
    bool is_persistent;
};

struct wire_properties wire_read_properties(struct span payload);
/* Returns 0 if the table has no such number. */
int64_t wire_find_number(struct span table, const char *name);

void wire_add_number(struct buffer *out, size_t size, uint64_t value);
void wire_add_text(struct buffer *out, size_t size_bytes, struct span text);
void wire_add_frame(struct buffer *out, enum wire_frame_type type, unsigned channel,
                    struct span payload);
/* `layout` has a letter for each argument: 1, 2, 4 or 8 for a uint64_t that takes so many bytes,
 * and s or S for a short or a long string. */
void wire_add_method(struct buffer *out, unsigned channel, enum wire_method method,
                     const char *layout, ...);
void wire_add_content(struct buffer *out, unsigned channel,
                      const struct wire_properties *properties, struct span body);

#endif
