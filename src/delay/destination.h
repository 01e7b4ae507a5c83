/* An exchange that delayed messages end up at, and the way that they take there. */
#ifndef TARRY_DELAY_DESTINATION_H
#define TARRY_DELAY_DESTINATION_H

#include "base/error.h"

#include <stdint.h>

enum {
    /* Leaves room for the longest suffix within AMQP's 255 bytes. */
    DESTINATION_MAX_PREFIX_BYTES = 200,
};

#define PLUGIN_MAX_DELAY_MS INT64_C(4294967295)

enum exchange_type {
    EXCHANGE_TOPIC,
    EXCHANGE_DIRECT,
    EXCHANGE_FANOUT,
    EXCHANGE_HEADERS,
    EXCHANGE_DELAYED,
};

enum scheme {
    SCHEME_LADDER,
    SCHEME_QUEUES,
    SCHEME_PLUGIN,
};

struct destination {
    const char *exchange;
    const char *prefix;
    int type;   /* enum exchange_type */
    int scheme; /* enum scheme */
    bool park;
    int64_t resolution_ms;
    int64_t max_delay_ms;
};

/* The name of an exchange, a queue or a header. */
struct name {
    char text[256];
};

/* The prefix, and then what `format` makes. */
struct name destination_name(const struct destination *destination, const char *format, ...)
    PRINTF_LIKE(2);
const char *destination_type_name(enum exchange_type type);
/* The longest that the broker is asked to wait. It is a multiple of the resolution. */
int64_t destination_longest_delay_ms(const struct destination *destination);
/* Rounds up to the resolution, but not past the longest delay. Less than 0 becomes 0. */
int64_t destination_round_delay_ms(const struct destination *destination, int64_t delay_ms);
/* Whether every message goes through the ladder, and is kept if no consumer is bound for it. */
bool destination_parks(const struct destination *destination);

#endif
