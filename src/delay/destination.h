/* An exchange that delayed messages end up at, and the way that they take there. */
#ifndef TARRY_DELAY_DESTINATION_H
#define TARRY_DELAY_DESTINATION_H

#include "base/error.h"

#include <stdint.h>

enum {
    /* Leaves room for the longest suffix within AMQP's 255 bytes. */
    DESTINATION_MAX_PREFIX_BYTES = 200,
};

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
};

/* The name of an exchange, a queue or a header. */
struct name {
    char text[256];
};

/* The prefix, and then what `format` makes. */
struct name destination_name(const struct destination *destination, const char *format, ...)
    PRINTF_LIKE(2);
const char *destination_type_name(enum exchange_type type);
int64_t destination_longest_delay_ms(const struct destination *destination);
/* Whether every message goes through the ladder, and is kept if no consumer is bound for it. */
bool destination_parks(const struct destination *destination);

#endif
