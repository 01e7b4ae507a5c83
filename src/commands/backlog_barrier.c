#include "commands/backlog_barrier.h"

#include "platform/clock.h"

enum {
    /* The link may be down, and the rest of a backlog can expire, or be purged. */
    PATIENCE_MS = 10000,
};

void gate_hear(struct gate *gate, const struct feed *feed, uint64_t next_serial)
{
    if (feed->backlog_count && !gate->first_serial)
        gate->first_serial = next_serial;
    gate->opens_ms = clock_uptime_ms() + PATIENCE_MS;
}

int64_t gate_update(struct gate *gate, struct feed *feed, struct instant now)
{
    if (now.wall_ms && !gate->has_had_clock) {
        gate->has_had_clock = true;
        gate->overdue_ms = now.wall_ms;
        gate->opens_ms = now.uptime_ms + PATIENCE_MS;
    }
    bool is_caught_up = feed->is_subscribed && !feed->backlog_count;
    bool is_closed = gate->first_serial || gate->overdue_ms;
    if (is_closed && !is_caught_up && now.uptime_ms < gate->opens_ms)
        return gate->opens_ms;
    if (gate->first_serial)
        feed->backlog_count = 0;
    gate->first_serial = 0;
    gate->overdue_ms = 0;
    return INT64_MAX;
}

bool gate_stops(const struct gate *gate, const struct index_entry *entry)
{
    return (gate->first_serial && entry->serial >= gate->first_serial) ||
           (entry->timing == TIMED_BY_WALL && (int64_t)entry->due < gate->overdue_ms);
}
