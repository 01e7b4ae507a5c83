#include "fleet/shield.h"

#include "base/binary.h"
#include "fleet/pattern.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

bool shield_needs_one_for_each_device(const struct config *shared)
{
    return strcmp(shared->commands.queue, "<id>") == 0;
}

static void add_command_queues(struct buffer *pattern, const struct config *shared)
{
    pattern_add_choice(pattern, span_of(""), "");
    for (struct span rest = span_of(shared->commands.queue); rest.size;) {
        size_t size = 1;
        if (span_starts_with(rest, "<id>")) {
            buffer_add_text(pattern, ".+");
            size = strlen("<id>");
        } else if (span_starts_with(rest, "<exchange>")) {
            pattern_add_literal(pattern, span_of(shared->destinations[TARGET_COMMANDS].exchange));
            size = strlen("<exchange>");
        } else {
            pattern_add_literal(pattern, span_at_most(rest, size));
        }
        rest = span_after(rest, size);
    }
    /* A name that ends in any id covers the cancel queue as it is. */
    bool ends_in_id = pattern->size >= 2 && memcmp(pattern->data + pattern->size - 2, ".+", 2) == 0;
    buffer_add_text(pattern, ends_in_id ? "$" : SHIELD_QUEUE_TAIL);
}

void shield_add_pattern(struct buffer *pattern, const struct config *shared)
{
    for (int target = 0; target < TARGET_COUNT; target++) {
        const struct destination *destination = &shared->destinations[target];
        if (destination->scheme == SCHEME_LADDER)
            pattern_add_choice(pattern, span_of(destination->prefix),
                               "\\.(wait-[0-9]+|parked|discard|drain)$");
        else if (destination->scheme == SCHEME_QUEUES)
            pattern_add_choice(pattern, span_of(destination->prefix), "-waiting-queue-");
    }
    if (!shield_needs_one_for_each_device(shared))
        add_command_queues(pattern, shared);
}

struct name shield_name(struct span pattern)
{
    struct name name;
    snprintf(name.text, sizeof name.text, "tarry-%08" PRIx32, binary_crc32(0, pattern));
    return name;
}
