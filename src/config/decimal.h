/* Exact decimal numbers, with up to 18 digits on each side of the point. They need no floating
 * point, and 0.3 is exactly 0.1 away from 0.2. */
#ifndef TARRY_CONFIG_DECIMAL_H
#define TARRY_CONFIG_DECIMAL_H

#include "base/span.h"

/* The number is the sum of the two, so -0.25 is -1 and 0.75. */
struct decimal {
    int64_t whole;
    int64_t fraction; /* in units of 1e-18, and never negative */
};

/* Reads "12", "-0.5", "+.5" or "1.5E-3". It ignores the digits after the 18th decimal place, and
 * fails for a number of 1e18 or more. */
bool decimal_parse(struct span text, struct decimal *number);
/* Returns how far apart they are, which is never negative. */
struct decimal decimal_distance(struct decimal one, struct decimal other);
bool decimal_is_less(struct decimal one, struct decimal other);

#endif
