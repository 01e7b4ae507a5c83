/* Measures how fast bytes reach the broker, and says how many may be on their way.
 *
 * The kernel, a modem and a proxy each have buffers, so a write that succeeds shows nothing. The
 * connection therefore puts marks into its stream, which are small requests that the broker answers
 * when it has read that far. The window is what the link has lately carried in a round trip and a
 * few seconds. Whatever is sent next then waits no longer than that behind earlier bytes.
 *
 * Marks would add a tenth to the cost of a lone message of a few kilobytes, and its confirm comes
 * soon enough. So such a message goes without them.
 *
 * Positions count the bytes since the connection began. This module reads no clock. */
#ifndef TARRY_AMQP_LINK_GAUGE_H
#define TARRY_AMQP_LINK_GAUGE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    LINK_GAUGE_MAX_MARKS = 8,
};

/* Everything before this position was known to have arrived at this time. */
struct arrival {
    uint64_t position;
    int64_t time_ms;
};

struct link_mark {
    uint64_t position;
    int64_t sent_ms;
    struct arrival known; /* when it was sent */
};

struct link_gauge {
    uint32_t window_bytes;
    bool is_resting;
    struct arrival known;
    uint64_t unmarked_end; /* what comes before this position needs no marks */
    int64_t measured_ms;
    int64_t shortest_trip_ms;
    size_t mark_count;
    struct link_mark marks[LINK_GAUGE_MAX_MARKS]; /* those that are unanswered, oldest first */
};

void link_gauge_open(struct link_gauge *gauge);

/* Call it before sending. It ends a rest. */
void link_gauge_wake(struct link_gauge *gauge, uint64_t position, int64_t now_ms);
/* Call it when the broker has answered all that was sent. That saves a quiet link any marks. */
void link_gauge_rest(struct link_gauge *gauge);

/* Call it when a body of this size starts at this position. */
void link_gauge_expect(struct link_gauge *gauge, uint64_t position, size_t size_bytes);
/* Returns the most that may be on its way with no mark in it, beyond the usual step. */
uint64_t link_gauge_unmarked_bytes(const struct link_gauge *gauge);

/* What is urgent may go a little beyond the window. */
bool link_gauge_has_room(const struct link_gauge *gauge, uint64_t position, bool is_urgent);
/* Returns how many bytes to send from this position before looking whether a mark is due. */
size_t link_gauge_step_bytes(const struct link_gauge *gauge, uint64_t position);

/* Returns whether a mark is due at this position. If so, the caller has to send it. */
bool link_gauge_add_mark(struct link_gauge *gauge, uint64_t position, int64_t now_ms);
/* The broker has answered the oldest mark. */
void link_gauge_take_answer(struct link_gauge *gauge, int64_t now_ms);

#endif
