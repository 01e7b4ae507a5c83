/* One direction of a link with a rate and a delay, on the fake clock. It takes any number of bytes
 * at once, as the buffers of a kernel, a modem and a proxy do together. */
#ifndef TARRY_TESTS_SLOW_WIRE_H
#define TARRY_TESTS_SLOW_WIRE_H

#include "base/buffer.h"

struct link_speed {
    int64_t round_trip_ms; /* with 0 the link is not slow at all */
    int64_t bytes_per_s;
};

/* A zeroed wire is empty. */
struct slow_wire {
    struct buffer bytes;
    struct buffer packets; /* the size and the time of arrival of each */
    int64_t free_us;       /* the uptime from which it can carry the next packet */
};

void slow_wire_clear(struct slow_wire *wire);
void slow_wire_put(struct slow_wire *wire, struct link_speed speed, struct span bytes);
/* Adds the bytes that have arrived by now to `out`. */
void slow_wire_take(struct slow_wire *wire, struct buffer *out);
/* Returns the uptime at which more will have arrived, or INT64_MAX. */
int64_t slow_wire_due_ms(const struct slow_wire *wire);

#endif
