#include "support/sim_node.h"

#include "platform/random.h"
#include "support/fake_machine.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void resize(struct buffer *contents, size_t size)
{
    if (size > contents->size)
        memset(buffer_room(contents, size - contents->size), 0, size - contents->size);
    contents->size = size;
}

static void apply_to_file(struct buffer *contents, const struct sim_change *change)
{
    if (!change->size || change->offset + change->size > contents->size)
        resize(contents, change->offset + change->size);
    if (change->size)
        memcpy(contents->data + change->offset, change->bytes, change->size);
}

static void remove_entry(struct buffer *contents, const char *name)
{
    struct sim_entry *entries = (struct sim_entry *)contents->data;
    size_t count = contents->size / sizeof *entries;
    for (size_t i = 0; i < count; i++) {
        if (strcmp(entries[i].name, name) == 0) {
            entries[i] = entries[--count];
            contents->size -= sizeof *entries;
        }
    }
}

static void apply(const struct sim_node *node, struct buffer *contents,
                  const struct sim_change *change)
{
    if (!node->is_folder) {
        apply_to_file(contents, change);
        return;
    }
    remove_entry(contents, change->removed);
    remove_entry(contents, change->added.name);
    if (change->added.node)
        buffer_add(contents, (struct span){(const char *)&change->added, sizeof change->added});
}

static void record(struct sim_node *node, struct sim_change *change)
{
    struct sim_change **end = &node->changes;
    while (*end)
        end = &(*end)->next;
    *end = change;
    apply(node, &node->visible, change);
}

void sim_node_write(struct sim_node *file, size_t offset, struct span bytes)
{
    struct sim_change *change = calloc(1, sizeof *change + bytes.size);
    change->offset = offset;
    change->size = bytes.size;
    if (bytes.size)
        memcpy(change->bytes, bytes.data, bytes.size);
    record(file, change);
}

void sim_node_relink(struct sim_node *folder, const char *removed, const char *added,
                     struct sim_node *node)
{
    struct sim_change *change = calloc(1, sizeof *change);
    snprintf(change->removed, sizeof change->removed, "%s", removed);
    snprintf(change->added.name, sizeof change->added.name, "%s", added);
    change->added.node = node;
    record(folder, change);
}

struct sim_entry *sim_node_entries(const struct sim_node *folder, size_t *count)
{
    *count = folder->visible.size / sizeof(struct sim_entry);
    return (struct sim_entry *)folder->visible.data;
}

struct sim_node *sim_node_find(const struct sim_node *folder, const char *name)
{
    size_t count;
    const struct sim_entry *entries = sim_node_entries(folder, &count);
    for (size_t i = 0; i < count; i++)
        if (strcmp(entries[i].name, name) == 0)
            return entries[i].node;
    return NULL;
}

void sim_node_forget_changes(struct sim_node *node)
{
    while (node->changes) {
        struct sim_change *change = node->changes;
        node->changes = change->next;
        free(change);
    }
}

void sim_node_sync(struct sim_node *node)
{
    for (const struct sim_change *change = node->changes; change; change = change->next)
        apply(node, &node->durable, change);
    sim_node_forget_changes(node);
}

static void spoil(struct sim_change *change, struct span stale)
{
    size_t from = chance(change->size);
    switch (chance(5)) {
    case 0:
        change->size = from + 1;
        break;
    case 1:
        random_fill(change->bytes + from, 1 + chance(change->size - from));
        break;
    case 2:
        memset(change->bytes, 0, from + 1);
        break;
    case 3:
        if (stale.size >= change->offset + change->size)
            memcpy(change->bytes, stale.data + change->offset, change->size);
        break;
    default:
        change->bytes[from] = (char)(change->bytes[from] ^ 1 << chance(8));
    }
}

void sim_node_lose_power(struct sim_node *node, struct span stale)
{
    /* Dropping one change and keeping a later one is what reordering comes to. */
    for (struct sim_change *change = node->changes; change; change = change->next) {
        uint32_t fate = chance(3);
        if (fate == 1 && change->size)
            spoil(change, stale);
        if (fate)
            apply(node, &node->durable, change);
    }
    sim_node_forget_changes(node);
    node->visible.size = 0;
    buffer_add(&node->visible, buffer_span(&node->durable));
}

void sim_node_free(struct sim_node *node)
{
    sim_node_forget_changes(node);
    buffer_free(&node->visible);
    buffer_free(&node->durable);
    free(node);
}
