#include "uplink/patience.h"

#include "base/units.h"

enum {
    /* Each byte is allowed the time that it takes at 250 bytes a second. Heartbeats and occasional
     * messages then hardly count, and a link that is kept busy always does. */
    BYTE_TAKES_MS = 4,
};

void patience_reset(struct patience *patience)
{
    patience->is_waiting = false;
}

bool patience_has_run_out(struct patience *patience, const struct connection *connection,
                          int64_t heartbeat_ms)
{
    int64_t now_ms = connection_now_ms(connection);
    uint64_t carried_bytes = connection_carried_bytes(connection);
    int64_t busy_ms = (int64_t)(carried_bytes - patience->carried_bytes) * BYTE_TAKES_MS;
    if (patience->is_waiting && patience->since_ms + busy_ms < now_ms)
        patience->since_ms += busy_ms;
    else
        patience->since_ms = now_ms;
    patience->is_waiting = true;
    patience->carried_bytes = carried_bytes;
    int64_t unmeasured_ms = (int64_t)connection_unmeasured_bytes(connection) * BYTE_TAKES_MS;
    return now_ms - patience->since_ms > 20 * SECOND_MS + 5 * heartbeat_ms + unmeasured_ms;
}
