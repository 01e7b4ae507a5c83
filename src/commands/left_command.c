#include "commands/left_command.h"

#include "base/units.h"
#include "platform/clock.h"

void left_command_set(struct left_command *left, struct span id, uint64_t size_bytes,
                      const struct inbox *inbox)
{
    left_command_clear(left);
    buffer_add(&left->id, id);
    left->size_bytes = size_bytes;
    left->unchecked_serial = inbox_next_serial(inbox);
    left->left_ms = clock_uptime_ms();
}

void left_command_clear(struct left_command *left)
{
    buffer_free(&left->id);
    *left = (struct left_command){0};
}

static bool has_new_cancel(const struct left_command *left, struct inbox *inbox)
{
    struct command latest = {.serial = UINT64_MAX};
    if (left->unchecked_serial == inbox_next_serial(inbox) ||
        !inbox_load_earlier(inbox, buffer_span(&left->id), &latest))
        return false;
    return latest.serial >= left->unchecked_serial;
}

void left_command_review(struct left_command *left, struct inbox *inbox)
{
    if (!left->size_bytes)
        return;
    /* The queue's length does not show a purge if the queue has filled again since. */
    if (has_new_cancel(left, inbox) || clock_uptime_ms() >= left->left_ms + DAY_MS)
        left_command_clear(left);
    else
        left->unchecked_serial = inbox_next_serial(inbox);
}
