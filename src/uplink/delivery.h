/* Messages from the broker, in no library's terms. */
#ifndef TARRY_UPLINK_DELIVERY_H
#define TARRY_UPLINK_DELIVERY_H

#include "base/buffer.h"

enum {
    DELIVERY_ABSENT = -1,
    DELIVERY_GARBLED = -2, /* the header is there, and is no whole number */
};

/* A span that the message does not carry is empty. */
struct delivery {
    uint64_t tag;
    bool is_redelivered;
    bool is_readable; /* false: its properties are too large or too deeply nested */
    bool has_own_key; /* a sender's BCC header can bring it here with another */
    struct span key;
    struct span id;
    struct span correlation_id;
    struct span type;
    struct span sender; /* the user_id, which the broker has checked */
    uint64_t body_size;

    bool is_cancel;
    struct span cancels;
    int64_t hold;
    int64_t due_ms;
    int64_t deadline_ms;
    int64_t accepted_ms;
    int64_t delay_ms; /* as it was asked for */
    struct span boot;
    int64_t uptime_ms;
};

/* A queue's deliveries, and what the link and their taker tell each other. */
struct feed {
    /* They come piece by piece, so that none has to fit in RAM. Spans are valid during a call. */
    void (*begin)(void *context, const struct delivery *delivery);
    void (*add)(void *context, struct span part);
    void (*end)(void *context);
    /* The broker has taken back all that was not acknowledged. May be NULL. */
    void (*lose)(void *context);
    void *context;

    /* From the link. */
    bool is_subscribed;
    uint32_t backlog_count; /* of those that were waiting when it subscribed, and are yet to come */

    /* From the taker. */
    struct buffer acknowledgements; /* tags, which the link takes out */
    bool wants_everything;          /* however many are not acknowledged */
    bool wants_redelivery;
};

#endif
