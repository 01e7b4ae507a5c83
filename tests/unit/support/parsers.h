/* What must hold for any bytes that reach tarry's own parsers. The seeded tests and libFuzzer
 * share these. Each returns whether the input was valid, and aborts if a property is broken. */
#ifndef TARRY_TESTS_PARSERS_H
#define TARRY_TESTS_PARSERS_H

#include "base/buffer.h"

struct parser {
    const char *name;
    bool (*check)(struct span input);
    void (*add_sample)(struct buffer *out); /* valid, and different each time */
};

enum {
    PARSER_COUNT = 9,
};

extern const struct parser parsers[PARSER_COUNT];

#endif
