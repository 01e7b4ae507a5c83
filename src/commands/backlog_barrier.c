#include "commands/backlog_barrier.h"

#include "commands/backlog.h"

void backlog_barrier_arm(struct backlog_barrier *barrier)
{
    barrier->has_seen_notices = false;
}

void backlog_barrier_take_delivery(struct backlog_barrier *barrier, uint64_t serial, int64_t now_ms)
{
    if (barrier->has_seen_notices || barrier->limits.first_serial)
        return;
    barrier->limits.first_serial = serial;
    barrier->down_since_ms = now_ms;
}

int64_t backlog_barrier_update(struct backlog_barrier *barrier, enum notices_seen seen,
                               int64_t progress_ms, struct instant now)
{
    struct barrier_limits *limits = &barrier->limits;
    if (now.wall_ms && !barrier->has_had_clock) {
        barrier->has_had_clock = true;
        barrier->down_since_ms = now.uptime_ms;
        limits->overdue_ms = now.wall_ms;
    }
    if (seen == NOTICES_SEEN)
        barrier->has_seen_notices = true;
    if (!limits->first_serial && !limits->overdue_ms)
        return INT64_MAX;

    int64_t since_ms = barrier->down_since_ms;
    if (seen == NOTICES_UNSEEN && progress_ms > since_ms)
        since_ms = progress_ms;
    if (seen != NOTICES_SEEN && now.uptime_ms < since_ms + BACKLOG_PATIENCE_MS)
        return since_ms + BACKLOG_PATIENCE_MS;
    if (limits->first_serial)
        barrier->has_seen_notices = true;
    *limits = (struct barrier_limits){0};
    return INT64_MAX;
}
