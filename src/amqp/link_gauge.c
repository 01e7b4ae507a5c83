#include "amqp/link_gauge.h"

#include <string.h>

enum {
    /* How long bytes may queue on the way, on top of the round trip. */
    QUEUE_MS = 3000,
    /* A link of 2 KB/s takes 4 s for this, and a fast one outgrows it in a round trip. */
    FIRST_WINDOW_BYTES = 8 * 1024,
    LEAST_WINDOW_BYTES = 4 * 1024,
    LARGEST_WINDOW_BYTES = 16 * 1024 * 1024,
    /* The answers to marks can be held up by a large delivery, and an alarm must not wait for it.
     */
    URGENT_RESERVE_BYTES = 8 * 1024,
    MARKS_IN_A_WINDOW = 4,
    /* An urgent message still finds room behind this much. */
    LONGEST_UNMARKED_BYTES = FIRST_WINDOW_BYTES + URGENT_RESERVE_BYTES / 2,
    /* A link that has been idle for this long may have become slower. */
    MEASUREMENT_LASTS_MS = 10000,
};

void link_gauge_open(struct link_gauge *gauge)
{
    *gauge = (struct link_gauge){
        .window_bytes = FIRST_WINDOW_BYTES, .is_resting = true, .shortest_trip_ms = INT64_MAX};
}

void link_gauge_wake(struct link_gauge *gauge, uint64_t position, int64_t now_ms)
{
    if (!gauge->is_resting)
        return;
    gauge->is_resting = false;
    gauge->unmarked_end = 0;
    gauge->known = (struct arrival){.position = position, .time_ms = now_ms};
    if (now_ms - gauge->measured_ms > MEASUREMENT_LASTS_MS)
        gauge->window_bytes = FIRST_WINDOW_BYTES;
}

void link_gauge_rest(struct link_gauge *gauge)
{
    if (!gauge->mark_count)
        gauge->is_resting = true;
}

static size_t usual_step_bytes(const struct link_gauge *gauge)
{
    return gauge->window_bytes / MARKS_IN_A_WINDOW;
}

void link_gauge_expect(struct link_gauge *gauge, uint64_t position, size_t size_bytes)
{
    uint64_t end = gauge->known.position + LONGEST_UNMARKED_BYTES;
    bool is_link_slow = gauge->window_bytes < FIRST_WINDOW_BYTES;
    if (!gauge->mark_count && !is_link_slow && size_bytes >= usual_step_bytes(gauge) &&
        position + size_bytes < end)
        gauge->unmarked_end = end;
}

uint64_t link_gauge_unmarked_bytes(const struct link_gauge *gauge)
{
    if (gauge->is_resting || gauge->known.position >= gauge->unmarked_end)
        return 0;
    return gauge->unmarked_end - gauge->known.position;
}

bool link_gauge_has_room(const struct link_gauge *gauge, uint64_t position, bool is_urgent)
{
    uint32_t limit_bytes = gauge->window_bytes + (is_urgent ? URGENT_RESERVE_BYTES : 0);
    return gauge->is_resting || position < gauge->unmarked_end ||
           position - gauge->known.position < limit_bytes;
}

size_t link_gauge_step_bytes(const struct link_gauge *gauge, uint64_t position)
{
    if (position + usual_step_bytes(gauge) < gauge->unmarked_end)
        return (size_t)(gauge->unmarked_end - position);
    return usual_step_bytes(gauge);
}

bool link_gauge_add_mark(struct link_gauge *gauge, uint64_t position, int64_t now_ms)
{
    size_t count = gauge->mark_count;
    if (gauge->is_resting || count == LINK_GAUGE_MAX_MARKS || position < gauge->unmarked_end)
        return false;
    uint64_t last_position = count ? gauge->marks[count - 1].position : gauge->known.position;
    if (position - last_position < usual_step_bytes(gauge))
        return false;
    gauge->marks[gauge->mark_count++] =
        (struct link_mark){.position = position, .sent_ms = now_ms, .known = gauge->known};
    return true;
}

/* The bytes between the two arrivals have taken no longer than the time between them, so the link
 * is at least this fast. If it could carry more, the answers come early, and the window grows. */
static uint32_t window_for(struct arrival earlier, struct arrival later, int64_t trip_ms)
{
    uint64_t elapsed_ms = (uint64_t)(later.time_ms - earlier.time_ms) + 1;
    uint64_t window_bytes =
        (later.position - earlier.position) * (uint64_t)(trip_ms + QUEUE_MS) / elapsed_ms;
    if (window_bytes < LEAST_WINDOW_BYTES)
        return LEAST_WINDOW_BYTES;
    return window_bytes < LARGEST_WINDOW_BYTES ? (uint32_t)window_bytes : LARGEST_WINDOW_BYTES;
}

void link_gauge_take_answer(struct link_gauge *gauge, int64_t now_ms)
{
    if (!gauge->mark_count)
        return;
    const struct link_mark mark = gauge->marks[0];
    gauge->mark_count--;
    memmove(gauge->marks, gauge->marks + 1, gauge->mark_count * sizeof mark);

    if (now_ms - mark.sent_ms < gauge->shortest_trip_ms)
        gauge->shortest_trip_ms = now_ms - mark.sent_ms;
    gauge->known = (struct arrival){.position = mark.position, .time_ms = now_ms};
    gauge->measured_ms = now_ms;
    gauge->window_bytes = window_for(mark.known, gauge->known, gauge->shortest_trip_ms);
}
