/* A message that `tarry listen` has received. It keeps a copy of what the delivery says, since that
 * lasts only until the body begins. */
#ifndef TARRY_CLI_HEARD_MESSAGE_H
#define TARRY_CLI_HEARD_MESSAGE_H

#include "uplink/delivery.h"

/* The texts of a delivery that are kept. */
enum heard_text {
    HEARD_KEY,
    HEARD_ID,
    HEARD_TYPE,
    HEARD_APP_ID,
    HEARD_CONTENT_TYPE,
    HEARD_CONTENT_ENCODING,
    HEARD_BOOT,
    HEARD_BATCH_STEPS,
    HEARD_HEADERS_JSON,
    HEARD_BODY,
    HEARD_TEXT_COUNT,
};

/* A zeroed message is empty. A number that is not known is less than 0. In a batch, the times and
 * `seq` are those of the last reading. */
struct heard_message {
    struct buffer texts[HEARD_TEXT_COUNT];
    uint64_t body_size; /* as it was sent */
    int64_t seq;
    int64_t delay_ms;
    int64_t accepted_ms;
    int64_t due_ms;
    int64_t deadline_ms;
    int64_t uptime_ms;
    int64_t received_ms;
    bool is_measured;
    int64_t measured_ms; /* less than 0 if the sender's clock is ahead */
};

/* Replaces the message with one that has no body yet. */
void heard_message_begin(struct heard_message *message, const struct delivery *delivery);
/* Keeps no more than the first `limit_bytes` of the body. */
void heard_message_add_body(struct heard_message *message, struct span part, size_t limit_bytes);
/* Fails if there was no memory for a part of it. */
bool heard_message_check(const struct heard_message *message, struct error *error);
struct span heard_message_text(const struct heard_message *message, enum heard_text which);
void heard_message_free(struct heard_message *message);

#endif
