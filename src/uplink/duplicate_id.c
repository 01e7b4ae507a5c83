#include "uplink/duplicate_id.h"

#include "base/units.h"

enum {
    /* RabbitMQ closes a silent connection after two to three heartbeats. */
    LOST_FOR_HEARTBEATS = 3,
    /* For the broker to clear up after a channel or a connection that has closed. */
    CLEAR_UP_MS = 5000,
};

void duplicate_id_lose_connection(struct duplicate_id *check, int64_t now_ms, int64_t heartbeat_ms)
{
    int64_t until_ms = now_ms + LOST_FOR_HEARTBEATS * heartbeat_ms + CLEAR_UP_MS;
    if (until_ms > check->lost_until_ms)
        check->lost_until_ms = until_ms;
}

void duplicate_id_subscribe(struct duplicate_id *check)
{
    check->is_suspected = false;
    check->count_due_ms = 0;
}

void duplicate_id_take_delivery(struct duplicate_id *check, int64_t now_ms)
{
    if (check->count_due_ms || check->is_suspected || now_ms < check->rest_until_ms)
        return;
    check->count_due_ms = now_ms;
    check->rest_until_ms = now_ms + MINUTE_MS;
}

int64_t duplicate_id_due_ms(const struct duplicate_id *check)
{
    return check->count_due_ms ? check->count_due_ms : INT64_MAX;
}

void duplicate_id_start_count(struct duplicate_id *check)
{
    check->count_due_ms = 0;
}

bool duplicate_id_take_count(struct duplicate_id *check, int64_t now_ms, bool has_others)
{
    bool is_certain = has_others && check->is_suspected && now_ms >= check->lost_until_ms;
    check->is_suspected = has_others && !is_certain;
    check->count_due_ms = 0;
    if (check->is_suspected)
        check->count_due_ms = now_ms + CLEAR_UP_MS > check->lost_until_ms ? now_ms + CLEAR_UP_MS
                                                                          : check->lost_until_ms;
    return is_certain;
}
