#include "spool/stuck_messages.h"

#include "base/units.h"
#include "runtime/report.h"

#include <stdlib.h>
#include <string.h>

enum {
    TRIES_BEFORE_STUCK = 2,
    FIRST_PAUSE_MS = 30 * SECOND_MS,
    LONGEST_PAUSE_MS = 10 * MINUTE_MS,
    NO_SLOT = OUTBOX_MAX_STUCK,
};

struct stuck_message {
    struct lane_place place;
    size_t size_bytes;
    unsigned tries;
    bool is_stuck;
    bool must_move;
    char id[];
};

static void free_slot(struct stuck_messages *stuck, size_t slot)
{
    free(stuck->slots[slot]);
    stuck->slots[slot] = NULL;
}

void stuck_messages_close(struct stuck_messages *stuck)
{
    for (size_t slot = 0; slot < OUTBOX_MAX_STUCK; slot++)
        free_slot(stuck, slot);
}

void stuck_messages_end_pause(struct stuck_messages *stuck)
{
    backoff_reset(&stuck->pause);
}

static size_t find_slot(const struct stuck_messages *stuck, struct lane_place place)
{
    for (size_t slot = 0; slot < OUTBOX_MAX_STUCK; slot++) {
        const struct stuck_message *known = stuck->slots[slot];
        if (known && known->place.lane == place.lane && known->place.index == place.index)
            return slot;
    }
    return NO_SLOT;
}

/* Returns SIZE_MAX if none is stuck. */
static size_t least_stuck_bytes(const struct stuck_messages *stuck)
{
    size_t least_bytes = SIZE_MAX;
    for (size_t slot = 0; slot < OUTBOX_MAX_STUCK; slot++) {
        const struct stuck_message *known = stuck->slots[slot];
        if (known && known->is_stuck && known->size_bytes < least_bytes)
            least_bytes = known->size_bytes;
    }
    return least_bytes;
}

/* If no slot is free, it takes the last. Returns NULL if there is no memory. */
static struct stuck_message *add(struct stuck_messages *stuck, struct lane_place place,
                                 const struct message *message)
{
    size_t slot = 0;
    while (slot + 1 < OUTBOX_MAX_STUCK && stuck->slots[slot])
        slot++;
    free_slot(stuck, slot);
    struct stuck_message *added = calloc(1, sizeof *added + message->id.size + 1);
    if (!added)
        return NULL;
    added->place = place;
    added->size_bytes = message->body.size;
    if (message->id.size)
        memcpy(added->id, message->id.data, message->id.size);
    stuck->slots[slot] = added;
    return added;
}

void stuck_messages_count_try(struct stuck_messages *stuck, struct lane_place place,
                              const struct message *message, bool has_followers, int64_t now_ms)
{
    bool is_as_large_as_a_stuck_one = message->body.size >= least_stuck_bytes(stuck);
    size_t slot = find_slot(stuck, place);
    struct stuck_message *cut = slot == NO_SLOT ? add(stuck, place, message) : stuck->slots[slot];
    if (!cut)
        return;
    cut->tries++;
    if (cut->tries < TRIES_BEFORE_STUCK && !is_as_large_as_a_stuck_one)
        return;

    if (!cut->is_stuck)
        report("the link drops before the %zu bytes of message %s get through, so others go first",
               cut->size_bytes, cut->id);
    cut->is_stuck = true;
    cut->must_move = !lane_is_retry(place.lane) || has_followers;
    if (!stuck->pause.ceiling_ms)
        backoff_set_ceiling(&stuck->pause, FIRST_PAUSE_MS / 2);
    backoff_pause(&stuck->pause, now_ms, LONGEST_PAUSE_MS);
}

bool stuck_messages_must_move(const struct stuck_messages *stuck, struct lane_place place,
                              const struct message *message)
{
    size_t slot = find_slot(stuck, place);
    if (slot != NO_SLOT)
        return stuck->slots[slot]->must_move;
    return !lane_is_retry(place.lane) && !lane_is_high(place.lane) &&
           message->body.size >= least_stuck_bytes(stuck);
}

bool stuck_messages_have(const struct stuck_messages *stuck, struct lane_place place)
{
    size_t slot = find_slot(stuck, place);
    return slot != NO_SLOT && stuck->slots[slot]->is_stuck;
}

void stuck_messages_follow_move(struct stuck_messages *stuck, struct lane_place from,
                                struct lane_place to)
{
    size_t slot = find_slot(stuck, from);
    if (slot == NO_SLOT)
        return;
    stuck->slots[slot]->place = to;
    stuck->slots[slot]->must_move = false;
}

bool stuck_messages_forget(struct stuck_messages *stuck, struct lane_place place)
{
    size_t slot = find_slot(stuck, place);
    if (slot == NO_SLOT)
        return false;
    bool was_stuck = stuck->slots[slot]->is_stuck;
    free_slot(stuck, slot);
    if (was_stuck)
        stuck_messages_end_pause(stuck);
    return was_stuck;
}

void stuck_messages_follow_cursors(struct stuck_messages *stuck, struct lanes *lanes,
                                   enum target target)
{
    for (size_t slot = 0; slot < OUTBOX_MAX_STUCK; slot++) {
        const struct stuck_message *known = stuck->slots[slot];
        if (!known)
            continue;
        const struct log *log = lanes_log(lanes, target, known->place.lane);
        if (known->place.index < log_start(log).index || known->place.index >= log_end(log).index)
            stuck_messages_forget(stuck, known->place);
    }
}

size_t stuck_messages_list(const struct stuck_messages *stuck,
                           struct outbox_stuck list[OUTBOX_MAX_STUCK])
{
    size_t count = 0;
    for (size_t slot = 0; slot < OUTBOX_MAX_STUCK; slot++) {
        const struct stuck_message *known = stuck->slots[slot];
        if (known && known->is_stuck)
            list[count++] = (struct outbox_stuck){
                .id = known->id, .size_bytes = known->size_bytes, .tries = known->tries};
    }
    return count;
}
