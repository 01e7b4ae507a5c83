/* A destination is the exchange where delayed messages end up, together with its scheme, which is
 * the method that the broker uses to delay them. See docs/delays.md. */
#ifndef TARRY_DELAY_DESTINATION_H
#define TARRY_DELAY_DESTINATION_H

#include "base/error.h"

#include <stdint.h>

enum {
    /* Leaves room for the longest suffix within AMQP's 255 bytes. */
    DESTINATION_MAX_PREFIX_BYTES = 200,
};

/* The first follows a command queue's name, and the second the cancel queue's. */
#define CANCEL_QUEUE_SUFFIX ":cancels"
#define CANCEL_FILTER_SUFFIX ".in"

/* These follow a prefix. The first starts the name of a temporary queue. The second names an
 * exchange that gets a copy of what is parked. Unlike the exchange that parks, it is not named like
 * a queue, so the permission to watch it is no permission to take anything. */
#define WATCHER_INFIX ".listen-"
#define PARKED_COPIES_SUFFIX ".parked.copies"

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
    const char *prefix; /* starts the name of everything that the scheme declares */
    enum exchange_type type;
    enum scheme scheme;
    bool park;         /* keep a message that no queue is bound for; only the ladder can */
    bool skips_ladder; /* even if it parks, a message with no delay goes straight to it */
    int64_t resolution_ms;
    int64_t max_delay_ms;
};

/* The name of an exchange, a queue or a header. */
struct name {
    char text[256];
};

/* This is inline so that the compiler drops the schemes that a build leaves out. */
static inline enum scheme destination_scheme(const struct destination *destination)
{
    return TARRY_WITH_MORE_SCHEMES ? destination->scheme : SCHEME_LADDER;
}

/* Returns a name made of the destination's prefix and the formatted text. */
struct name destination_name(const struct destination *destination, const char *format, ...)
    PRINTF_LIKE(2);
const char *destination_type_name(enum exchange_type type);
/* Returns the longest delay that the broker is asked for. It is a multiple of the resolution. */
int64_t destination_longest_delay_ms(const struct destination *destination);
/* Rounds a delay up to the resolution, but not past the longest delay. A negative one gives 0. */
int64_t destination_round_delay_ms(const struct destination *destination, int64_t delay_ms);
/* Whether the destination parks messages, that is, keeps those for which no queue is bound. */
bool destination_parks(const struct destination *destination);
/* Whether devices publish messages with no delay straight to it, and not to the ladder. */
bool destination_takes_direct(const struct destination *destination);

#endif
