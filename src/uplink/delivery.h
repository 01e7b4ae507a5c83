/* A message from the broker, without its body, in terms that need no AMQP library. */
#ifndef TARRY_UPLINK_DELIVERY_H
#define TARRY_UPLINK_DELIVERY_H

#include "base/buffer.h"

enum {
    DELIVERY_ABSENT = -1,
    DELIVERY_GARBLED = -2, /* the header is there, and is no whole number */
};

struct amqp_table_t_;

/* A span that the message does not carry is empty. */
struct delivery {
    uint64_t tag;
    bool is_redelivered;
    bool is_readable; /* false: its properties are too large or too deeply nested */
    bool has_own_key; /* a sender's BCC header can bring it here with another */
    bool is_by_default_exchange;
    struct span key;
    struct span id;
    struct span correlation_id;
    struct span type;
    struct span sender; /* the user_id, which the broker has checked */
    struct span app_id;
    struct span content_type;
    struct span content_encoding;
    const struct amqp_table_t_ *headers; /* for amqp/table_json.h; NULL if it has none */
    uint64_t body_size;

    bool is_cancel;
    struct span cancels;
    int64_t remember_ms;
    int64_t hold;
    int64_t due_ms;
    int64_t deadline_ms;
    int64_t accepted_ms;
    int64_t delay_ms; /* as it was asked for */
    struct span boot;
    int64_t uptime_ms;
    int64_t seq;
    int64_t stream_offset;
    struct span batch_steps; /* see message/batch_steps.h */
};

#endif
