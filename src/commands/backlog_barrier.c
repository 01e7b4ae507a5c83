#include "commands/backlog_barrier.h"

enum {
    /* The link may be down, and the rest of a backlog can expire, or be purged. */
    PATIENCE_MS = 10000,
};

void backlog_barrier_subscribe(struct backlog_barrier *barrier, uint32_t waiting_count)
{
    /* The broker's count may not yet include what it is taking back from the last subscription. */
    if (waiting_count > barrier->backlog_count)
        barrier->backlog_count = waiting_count;
    barrier->is_subscribed = true;
}

void backlog_barrier_unsubscribe(struct backlog_barrier *barrier, uint32_t returned_count)
{
    barrier->backlog_count += returned_count;
    barrier->is_subscribed = false;
}

void backlog_barrier_take_part(struct backlog_barrier *barrier, uint64_t serial, int64_t now_ms)
{
    if (barrier->backlog_count && !barrier->limits.first_serial)
        barrier->limits.first_serial = serial;
    barrier->lifts_ms = now_ms + PATIENCE_MS;
}

void backlog_barrier_end_delivery(struct backlog_barrier *barrier)
{
    if (barrier->backlog_count)
        barrier->backlog_count--;
}

int64_t backlog_barrier_update(struct backlog_barrier *barrier, struct instant now)
{
    struct barrier_limits *limits = &barrier->limits;
    if (now.wall_ms && !barrier->has_had_clock) {
        barrier->has_had_clock = true;
        limits->overdue_ms = now.wall_ms;
        barrier->lifts_ms = now.uptime_ms + PATIENCE_MS;
    }
    bool is_caught_up = barrier->is_subscribed && !barrier->backlog_count;
    bool is_down = limits->first_serial || limits->overdue_ms;
    if (is_down && !is_caught_up && now.uptime_ms < barrier->lifts_ms)
        return barrier->lifts_ms;
    if (limits->first_serial)
        barrier->backlog_count = 0;
    *limits = (struct barrier_limits){0};
    return INT64_MAX;
}

bool barrier_limits_stop(const struct barrier_limits *limits, const struct inbox_entry *entry)
{
    return (limits->first_serial && entry->serial >= limits->first_serial) ||
           (entry->timing == TIMED_BY_WALL && entry->due_ms < limits->overdue_ms);
}
