/* A message, from the sender's flags to the broker's confirm, and the limits on it. */
#ifndef TARRY_MESSAGE_MESSAGE_H
#define TARRY_MESSAGE_MESSAGE_H

#include "base/buffer.h"

enum {
    MESSAGE_MAX_NAME_BYTES = 255,
    MESSAGE_MAX_HEADERS = 64,
    MESSAGE_MAX_PROPERTIES_BYTES = 4096,
};

#define MESSAGE_MAX_DELAY_MS INT64_C(315360000000) /* 3650 days, where RabbitMQ's TTLs end */

/* An agent ignores a delivery of the first type. */
#define RESULT_TYPE "tarry-result"
#define PROBE_TYPE "tarry-probe"
#define HEALTH_TYPE "tarry-health"

enum target {
    TARGET_TELEMETRY,
    TARGET_COMMANDS,
    TARGET_COUNT,
};

enum priority {
    PRIORITY_NORMAL,
    PRIORITY_HIGH,
    PRIORITY_LOW,
    PRIORITY_COUNT,
};

/* A moment, as far as the device knows it. */
struct instant {
    uint64_t boot; /* 0 if boots cannot be told apart */
    int64_t uptime_ms;
    int64_t wall_ms; /* 0 unless the clock is trusted */
};

/* A span whose data is NULL was not given. An empty key is a key. */
struct message {
    struct span id;
    struct span key;
    struct span type;
    struct span content_type;
    struct span cancels; /* makes it a notice that cancels the command with this id */
    struct span correlation_id;
    struct span headers; /* "NAME=VALUE" and a NUL, for each */
    struct span body;
    enum target target;
    enum priority priority;
    bool is_held; /* goes out at once, and its receiver does the waiting */
    int64_t delay_ms;
    int64_t at_ms;     /* since 1970; 0 for none */
    int64_t expire_ms; /* 0 for never */
    struct instant accepted;
    uint64_t seq;
};

bool message_check(const struct message *message, struct error *error);

/* Whether a receiving agent will ask who has sent it. */
bool message_needs_sender(const struct message *message);
/* Takes the first header off `headers`. False when there is none. */
bool message_next_header(struct span *headers, struct span *name, struct span *value);

const char *message_priority_name(enum priority priority);
bool message_parse_priority(struct span name, enum priority *priority, struct error *error);

struct message_id {
    char text[21];
};

/* 100 random bits. */
struct message_id message_make_id(void);

#endif
