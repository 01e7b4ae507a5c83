/* Notices another agent that has this one's id, by the number of consumers of the command queue.
 *
 * One more consumer may also be this agent's own lost connection, which the broker keeps until its
 * heartbeats run out. So it counts only when it is seen twice, and after that time. */
#ifndef TARRY_UPLINK_DUPLICATE_ID_H
#define TARRY_UPLINK_DUPLICATE_ID_H

#include <stdbool.h>
#include <stdint.h>

/* Zeroed, it has seen nothing, and expects no lost connection. Times are uptimes. */
struct duplicate_id {
    int64_t lost_until_ms;
    int64_t count_due_ms;  /* 0 if no count is needed */
    int64_t rest_until_ms; /* deliveries lead to no count before this */
    bool is_suspected;
};

/* A connection of this agent's may have ended without the broker's knowledge. */
void duplicate_id_lose_connection(struct duplicate_id *check, int64_t now_ms, int64_t heartbeat_ms);
void duplicate_id_subscribe(struct duplicate_id *check);
/* Deliveries lead to a count, so that the agent that was there first notices too. */
void duplicate_id_take_delivery(struct duplicate_id *check, int64_t now_ms);

/* When the consumers should be counted, or INT64_MAX. */
int64_t duplicate_id_due_ms(const struct duplicate_id *check);
void duplicate_id_start_count(struct duplicate_id *check);
/* Returns whether another agent is there for certain. */
bool duplicate_id_take_count(struct duplicate_id *check, int64_t now_ms, bool has_others);

#endif
