#include "spool/window.h"

bool flight_is_answered(const struct flight *flight)
{
    return flight->state != FLIGHT_SENT && flight->state != FLIGHT_RETURNED;
}

const struct flight *window_at(const struct window *window, size_t place)
{
    return &window->flights[(window->first + place) % OUTBOX_WINDOW];
}

static struct flight *flight_at(struct window *window, size_t place)
{
    return &window->flights[(window->first + place) % OUTBOX_WINDOW];
}

void window_add(struct window *window, const struct flight *flight)
{
    *flight_at(window, window->count) = *flight;
    window->count++;
}

void window_remove_oldest(struct window *window, size_t count)
{
    window->count -= count;
    /* An empty window starts again at its front, so that a quiet device never touches the rest. */
    window->first = window->count ? (window->first + count) % OUTBOX_WINDOW : 0;
}

void window_set_state(struct window *window, size_t place, enum flight_state state)
{
    flight_at(window, place)->state = (uint8_t)state;
}

void window_let_stay(struct window *window, size_t place)
{
    flight_at(window, place)->stays = true;
}

void window_answer(struct window *window, uint32_t tag, bool multiple, bool is_taken)
{
    for (size_t place = 0; place < window->count; place++) {
        struct flight *flight = flight_at(window, place);
        int32_t ahead = (int32_t)(flight->tag - tag);
        if (ahead > 0)
            return;
        if (flight_is_answered(flight) || (!multiple && ahead != 0))
            continue;
        flight->state =
            is_taken && flight->state == FLIGHT_SENT ? FLIGHT_CONFIRMED : FLIGHT_REFUSED;
    }
}

void window_return(struct window *window, uint64_t seq)
{
    for (size_t place = 0; place < window->count; place++) {
        struct flight *flight = flight_at(window, place);
        /* With no `seq` to go by it could be any, and a duplicate is better than a loss. */
        if (flight->state == FLIGHT_SENT && (!seq || flight->seq == (uint32_t)seq))
            flight->state = FLIGHT_RETURNED;
    }
}

void window_label(struct window *window, unsigned label)
{
    flight_at(window, window->count - 1)->label = (uint8_t)label;
}

void window_requeue(struct window *window, unsigned label)
{
    for (size_t place = 0; place < window->count; place++) {
        struct flight *flight = flight_at(window, place);
        if (flight->label == label && flight->state == FLIGHT_CONFIRMED)
            flight->state = FLIGHT_DEFERRED;
    }
}

size_t window_count_answered(const struct window *window)
{
    size_t count = 0;
    while (count < window->count && flight_is_answered(window_at(window, count)))
        count++;
    return count;
}

bool window_has_lane(const struct window *window, unsigned lane)
{
    for (size_t place = 0; place < window->count; place++)
        if (window_at(window, place)->lane == lane)
            return true;
    return false;
}

bool window_has_record(const struct window *window, unsigned lane, uint64_t index)
{
    for (size_t place = 0; place < window->count; place++) {
        const struct flight *flight = window_at(window, place);
        if (flight->lane == lane && flight->after.index - 1 == index)
            return true;
    }
    return false;
}
