#include "commands/pending_acks.h"

#include <string.h>

struct pending_ack {
    uint64_t tag;
    uint64_t serial;
};

static struct pending_ack *taken_of(const struct pending_acks *acks, size_t *count)
{
    *count = acks->taken.size / sizeof(struct pending_ack);
    return (struct pending_ack *)acks->taken.data;
}

void pending_acks_add(struct pending_acks *acks, uint64_t tag, uint64_t serial)
{
    const struct pending_ack ack = {.tag = tag, .serial = serial};
    buffer_add(&acks->taken, (struct span){(const char *)&ack, sizeof ack});
}

static void release_ended(struct pending_acks *acks, const struct inbox *inbox)
{
    size_t count;
    size_t kept = 0;
    struct pending_ack *taken = taken_of(acks, &count);
    for (size_t i = 0; i < count; i++) {
        struct inbox_entry entry;
        if (inbox_find(inbox, taken[i].serial, &entry) && !stage_is_over(entry.stage))
            taken[kept++] = taken[i];
        else
            buffer_add(&acks->ready,
                       (struct span){(const char *)&taken[i].tag, sizeof taken[i].tag});
    }
    buffer_keep_front(&acks->taken, kept * sizeof *taken);
}

bool pending_acks_release(struct pending_acks *acks, const struct inbox *inbox, bool is_durable)
{
    bool has_lost_tags = acks->taken.failed || acks->ready.failed;
    if (has_lost_tags || (!is_durable && acks->taken.size)) {
        pending_acks_clear(acks);
        return false;
    }
    release_ended(acks, inbox);
    return true;
}

bool pending_acks_are_ready(const struct pending_acks *acks)
{
    return acks->ready.size > 0;
}

size_t pending_acks_take(struct pending_acks *acks, uint64_t *tags, size_t most)
{
    struct span taken = span_at_most(buffer_span(&acks->ready), most * sizeof *tags);
    if (taken.size)
        memcpy(tags, taken.data, taken.size);
    buffer_drop_front(&acks->ready, taken.size);
    return taken.size / sizeof *tags;
}

bool pending_acks_have(const struct pending_acks *acks, uint64_t serial)
{
    size_t count;
    const struct pending_ack *taken = taken_of(acks, &count);
    for (size_t i = 0; i < count; i++)
        if (taken[i].serial == serial)
            return true;
    return false;
}

void pending_acks_remove(struct pending_acks *acks, uint64_t serial)
{
    size_t count;
    size_t kept = 0;
    struct pending_ack *taken = taken_of(acks, &count);
    for (size_t i = 0; i < count; i++)
        if (taken[i].serial != serial)
            taken[kept++] = taken[i];
    buffer_keep_front(&acks->taken, kept * sizeof *taken);
}

void pending_acks_clear(struct pending_acks *acks)
{
    buffer_free(&acks->taken);
    buffer_free(&acks->ready);
}
