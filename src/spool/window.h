/* The messages of one outbox that are in flight: read from a lane, and not yet released from it.
 * They are kept in the order in which they were read, together with the broker's answer to each. */
#ifndef TARRY_SPOOL_WINDOW_H
#define TARRY_SPOOL_WINDOW_H

#include "spool/outbox.h"
#include "store/log.h"

enum flight_state {
    FLIGHT_SENT,
    FLIGHT_RETURNED, /* the broker could not route it, and its confirm is still to come */
    FLIGHT_CONFIRMED,
    FLIGHT_REFUSED,  /* it moves to a retry lane */
    FLIGHT_STUCK,    /* likewise, because the link drops before it gets through */
    FLIGHT_DEFERRED, /* it moves to the end of its own lane */
    FLIGHT_TOO_FAR,  /* likewise, because it is not due within the longest delay */
    FLIGHT_EXPIRED,
    FLIGHT_CANCELLED,
    FLIGHT_DAMAGED,
};

/* Its fields are small, because a window holds 512 of them. */
struct flight {
    struct log_position after;
    uint32_t size_bytes;
    uint32_t tag;
    uint32_t seq;            /* the low bits */
    uint16_t further_count;  /* of the readings in a batch, besides its first */
    uint16_t left_out_count; /* of those, how many had expired when it was sent */
    uint8_t lane;
    uint8_t state; /* enum flight_state */
    uint8_t label;
    bool stays : 1; /* it should have moved, and there was no room or no disk */
    bool can_expire : 1;
    bool has_expired : 1; /* it has left the spool in flight, and is still to be counted */
};

/* A zeroed window is empty. */
struct window {
    size_t first;
    size_t count;
    uint32_t lanes; /* a bit for each lane that has a flight */
    struct flight flights[OUTBOX_WINDOW];
};

/* Returns the index of its record. */
uint64_t flight_index(const struct flight *flight);
bool flight_is_answered(const struct flight *flight);
/* Whether its message has to be copied to the end of a lane. */
bool flight_moves(const struct flight *flight);
/* Whether its record is a tombstone, or is lost. */
bool flight_has_no_message(const struct flight *flight);

void window_add(struct window *window, const struct flight *flight);
/* The oldest flight has the place 0. */
const struct flight *window_at(const struct window *window, size_t place);
void window_remove_oldest(struct window *window, size_t count);
void window_set_state(struct window *window, size_t place, enum flight_state state);
void window_let_stay(struct window *window, size_t place);
/* Sets `has_expired` for the record's flight. Returns false if it has none. */
bool window_mark_expired(struct window *window, unsigned lane, uint64_t index);
/* Clears the flight's `has_expired`, and returns whether it was set. */
bool window_take_expired(struct window *window, size_t place);

/* These do the work of outbox_confirm(), outbox_refuse(), outbox_return(), outbox_label() and
 * outbox_requeue(). */
void window_answer(struct window *window, uint32_t tag, bool multiple, bool is_taken);
void window_return(struct window *window, uint64_t seq);
void window_label(struct window *window, unsigned label);
void window_requeue(struct window *window, unsigned label);

/* Returns how many flights are answered, up to the first that is not. */
size_t window_count_answered(const struct window *window);
size_t window_count_unanswered(const struct window *window);
uint32_t window_lanes(const struct window *window);

/* These return NULL if there is no such flight. */
const struct flight *window_find(const struct window *window, unsigned lane, uint64_t index);
const struct flight *window_oldest_unanswered(const struct window *window);
const struct flight *window_unanswered_with_tag(const struct window *window, uint32_t tag);

#endif
