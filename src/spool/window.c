#include "spool/window.h"

uint64_t flight_index(const struct flight *flight)
{
    return flight->after.index - 1;
}

bool flight_moves(const struct flight *flight)
{
    return flight->state == FLIGHT_REFUSED || flight->state == FLIGHT_STUCK ||
           flight->state == FLIGHT_DEFERRED || flight->state == FLIGHT_TOO_FAR;
}

bool flight_has_no_message(const struct flight *flight)
{
    return flight->state == FLIGHT_CANCELLED || flight->state == FLIGHT_DAMAGED;
}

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
    window->lanes |= 1U << flight->lane;
}

void window_remove_oldest(struct window *window, size_t count)
{
    if (!count)
        return;
    window->count -= count;
    /* An empty window starts again at its front, so that a quiet device never touches the rest. */
    window->first = window->count ? (window->first + count) % OUTBOX_WINDOW : 0;
    window->lanes = 0;
    for (size_t place = 0; place < window->count; place++)
        window->lanes |= 1U << window_at(window, place)->lane;
}

void window_set_state(struct window *window, size_t place, enum flight_state state)
{
    flight_at(window, place)->state = (uint8_t)state;
}

void window_let_stay(struct window *window, size_t place)
{
    flight_at(window, place)->stays = true;
}

/* Returns the window's count if the record has no flight. */
static size_t find_place(const struct window *window, unsigned lane, uint64_t index)
{
    for (size_t place = 0; place < window->count; place++) {
        const struct flight *flight = window_at(window, place);
        if (flight->lane == lane && flight_index(flight) == index)
            return place;
    }
    return window->count;
}

bool window_mark_expired(struct window *window, unsigned lane, uint64_t index)
{
    size_t place = find_place(window, lane, index);
    if (place == window->count)
        return false;
    flight_at(window, place)->has_expired = true;
    return true;
}

bool window_take_expired(struct window *window, size_t place)
{
    struct flight *flight = flight_at(window, place);
    bool had_expired = flight->has_expired;
    flight->has_expired = false;
    return had_expired;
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

size_t window_count_unanswered(const struct window *window)
{
    size_t count = 0;
    for (size_t place = 0; place < window->count; place++)
        count += !flight_is_answered(window_at(window, place));
    return count;
}

uint32_t window_lanes(const struct window *window)
{
    return window->lanes;
}

const struct flight *window_find(const struct window *window, unsigned lane, uint64_t index)
{
    size_t place = find_place(window, lane, index);
    return place < window->count ? window_at(window, place) : NULL;
}

const struct flight *window_oldest_unanswered(const struct window *window)
{
    size_t place = window_count_answered(window);
    return place < window->count ? window_at(window, place) : NULL;
}

const struct flight *window_unanswered_with_tag(const struct window *window, uint32_t tag)
{
    for (size_t place = 0; place < window->count; place++) {
        const struct flight *flight = window_at(window, place);
        if (flight->tag == tag && !flight_is_answered(flight))
            return flight;
    }
    return NULL;
}
