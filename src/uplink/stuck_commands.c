#include "uplink/stuck_commands.h"

#include "base/units.h"
#include "runtime/report.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum {
    /* A link that drops within a smaller command carries nothing else either. */
    LEAST_SIZE_BYTES = 4096,
    /* One drop in the middle of a command is only bad luck. */
    TRIES_BEFORE_A_PAUSE = 2,
    /* Long enough for one TLS record of 16 KiB on a slow link. */
    QUIET_MS = 15000,
    /* The stuck commands may have been purged, so that those in the queue are others. */
    PEEK_INTERVAL_MS = 5 * MINUTE_MS,
    LONGEST_PAUSE_MS = HOUR_MS,
};

void stuck_commands_close(struct stuck_commands *stuck)
{
    buffer_free(&stuck->list);
    *stuck = (struct stuck_commands){0};
}

static struct stuck_command *commands_of(const struct stuck_commands *stuck, size_t *count)
{
    *count = stuck->list.size / sizeof(struct stuck_command);
    return (struct stuck_command *)stuck->list.data;
}

const struct stuck_command *stuck_commands_next(const struct stuck_commands *stuck, size_t *place)
{
    size_t count;
    const struct stuck_command *commands = commands_of(stuck, &count);
    while (*place < count) {
        const struct stuck_command *command = &commands[*place];
        ++*place;
        if (command->tries >= TRIES_BEFORE_A_PAUSE)
            return command;
    }
    return NULL;
}

static uint16_t count_stuck(const struct stuck_commands *stuck)
{
    uint16_t count = 0;
    for (size_t place = 0; stuck_commands_next(stuck, &place);)
        count++;
    return count;
}

/* The size counts too, because a command need not have an id. */
static struct stuck_command *find_arriving(const struct stuck_commands *stuck)
{
    size_t count;
    struct stuck_command *commands = commands_of(stuck, &count);
    for (size_t i = 0; i < count; i++)
        if (commands[i].size_bytes == stuck->arriving.size_bytes &&
            strcmp(commands[i].id, stuck->arriving.id) == 0)
            return &commands[i];
    return NULL;
}

bool stuck_commands_begin_delivery(struct stuck_commands *stuck, const struct delivery *delivery,
                                   int64_t now_ms)
{
    stuck->last_busy_ms = now_ms;
    if (delivery->body_size < LEAST_SIZE_BYTES)
        return true;
    stuck->arriving.size_bytes = delivery->body_size;
    snprintf(stuck->arriving.id, sizeof stuck->arriving.id, "%.*s", SPAN_ARGS(delivery->id));

    const struct stuck_command *known = find_arriving(stuck);
    if (known && known->tries >= TRIES_BEFORE_A_PAUSE && stuck->state != STUCK_TRYING)
        stuck->has_declined = true;
    return !stuck->has_declined;
}

void stuck_commands_end_delivery(struct stuck_commands *stuck, int64_t now_ms)
{
    struct stuck_command *known = find_arriving(stuck);
    stuck->last_busy_ms = now_ms;
    stuck->arriving.size_bytes = 0;
    if (!known)
        return;
    size_t count;
    const struct stuck_command *commands = commands_of(stuck, &count);
    *known = commands[count - 1];
    buffer_keep_front(&stuck->list, (count - 1) * sizeof *known);
    backoff_set_ceiling(&stuck->pause, 0);
}

void stuck_commands_take_count(struct stuck_commands *stuck, uint32_t count, int64_t now_ms)
{
    if (stuck->state == STUCK_PASSING)
        stuck->last_busy_ms = now_ms;
    if (stuck->state != STUCK_WATCHING || !count)
        return;
    bool has_others = count > count_stuck(stuck) && count != CONSUMER_COUNT_UNKNOWN;
    if (has_others || now_ms >= stuck->peek_due_ms) {
        stuck->state = STUCK_PEEKING;
        stuck->last_busy_ms = now_ms;
        stuck->peek_due_ms = now_ms + PEEK_INTERVAL_MS;
    }
}

static void count_drop(struct stuck_commands *stuck, int64_t now_ms)
{
    if (!find_arriving(stuck))
        buffer_add(&stuck->list,
                   (struct span){(const char *)&stuck->arriving, sizeof stuck->arriving});
    struct stuck_command *command = find_arriving(stuck);
    if (!command)
        return;
    command->tries++;
    if (command->tries < TRIES_BEFORE_A_PAUSE)
        return;
    if (command->tries == TRIES_BEFORE_A_PAUSE)
        report("command %s has %" PRIu64 " bytes, and the link keeps dropping before they have all "
               "come; other commands go first",
               command->id, command->size_bytes);
    if (!stuck->pause.ceiling_ms)
        backoff_set_ceiling(&stuck->pause, MINUTE_MS);
    backoff_pause(&stuck->pause, now_ms, LONGEST_PAUSE_MS);
    stuck->peek_due_ms = now_ms + PEEK_INTERVAL_MS;
    stuck->state = STUCK_WATCHING;
}

bool stuck_commands_end_connection(struct stuck_commands *stuck, bool has_failed, int64_t now_ms)
{
    bool holds_only_stuck = stuck->has_declined && stuck->state == STUCK_PEEKING;
    if (holds_only_stuck)
        stuck->state = STUCK_PASSING;
    else if (stuck->state != STUCK_TRYING)
        stuck->state = STUCK_WATCHING;
    if (has_failed && !stuck->has_declined && stuck->arriving.size_bytes)
        count_drop(stuck, now_ms);
    stuck->has_declined = false;
    stuck->arriving.size_bytes = 0;
    /* The next connection needs time to log in. Its count of the queue starts the quiet time. */
    stuck->last_busy_ms = 0;
    return holds_only_stuck;
}

int64_t stuck_commands_due_ms(const struct stuck_commands *stuck)
{
    if (!stuck->list.size || stuck->arriving.size_bytes)
        return INT64_MAX;
    switch (stuck->state) {
    case STUCK_TRYING:
        /* What has not come again by then has been purged, or has expired. */
        return stuck->last_busy_ms ? stuck->last_busy_ms + LONGEST_PAUSE_MS : INT64_MAX;
    case STUCK_PEEKING:
    case STUCK_PASSING:
        if (stuck->last_busy_ms)
            return stuck->last_busy_ms + QUIET_MS;
        break;
    case STUCK_WATCHING:
        break;
    }
    return stuck->pause.due_ms;
}

void stuck_commands_step(struct stuck_commands *stuck, int64_t now_ms)
{
    if (now_ms < stuck_commands_due_ms(stuck))
        return;
    if (stuck->state == STUCK_TRYING) {
        stuck_commands_close(stuck);
    } else {
        stuck->state = now_ms >= stuck->pause.due_ms ? STUCK_TRYING : STUCK_WATCHING;
        stuck->last_busy_ms = now_ms;
    }
}

uint16_t stuck_commands_most_prefetch(const struct stuck_commands *stuck)
{
    if (stuck->state == STUCK_WATCHING)
        return 0;
    return stuck->state == STUCK_PEEKING ? count_stuck(stuck) : UINT16_MAX;
}

int64_t stuck_commands_pause_left_ms(const struct stuck_commands *stuck, int64_t now_ms)
{
    return stuck->pause.due_ms > now_ms ? stuck->pause.due_ms - now_ms : 0;
}
