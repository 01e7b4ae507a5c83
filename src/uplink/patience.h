/* Decides when the broker has owed an answer for too long.
 *
 * A node that is cut off from its cluster can go on sending heartbeats, and confirm nothing. But on
 * a slow link a confirm also has to wait for large messages, in either direction. So progress
 * counts as life: the time for which the link is carrying bytes does not count as waiting. */
#ifndef TARRY_UPLINK_PATIENCE_H
#define TARRY_UPLINK_PATIENCE_H

#include "amqp/connection.h"

#include <stdbool.h>
#include <stdint.h>

/* A zeroed one is not waiting. */
struct patience {
    bool is_waiting;
    int64_t since_ms;
    uint64_t carried_bytes;
};

/* Call it when an answer has come, or when none is owed. */
void patience_reset(struct patience *patience);
/* Call it in each turn while an answer is owed. Returns whether to give up. */
bool patience_has_run_out(struct patience *patience, const struct connection *connection,
                          int64_t heartbeat_ms);

#endif
