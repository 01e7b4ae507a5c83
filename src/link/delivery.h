/* A message from the broker, in no library's terms. */
#ifndef TARRY_LINK_DELIVERY_H
#define TARRY_LINK_DELIVERY_H

#include "base/span.h"

/* A number that the message does not carry is -1, and such a span is empty. */
struct delivery {
    bool is_readable; /* false: its properties are too large or too deeply nested */
    bool has_own_key; /* a sender's BCC header can bring it here with another */
    struct span key;
    struct span id;
    struct span type;
    struct span sender; /* the user_id, which the broker has checked */
    uint64_t body_size;

    bool is_hold_or_cancel;
    bool has_deadline;
    int64_t deadline_ms;
    int64_t accepted_ms;
    int64_t delay_ms; /* as it was asked for */
    struct span boot;
    int64_t uptime_ms;
};

/* Takes deliveries piece by piece, so that none has to fit in RAM. Spans are valid during a call.
 */
struct delivery_sink {
    void (*begin)(void *context, const struct delivery *delivery);
    void (*add)(void *context, struct span part);
    void (*end)(void *context);
    void *context;
};

#endif
