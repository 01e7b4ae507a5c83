#include "support/sim_disk.h"

#include "support/fake_machine.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* Far from any real descriptor. */
    FIRST_FD = 100000,
};

struct sim_disk disk;

static struct sim_node *make_node(const char *name, bool is_folder)
{
    struct sim_node *node = calloc(1, sizeof *node);
    *node = (struct sim_node){.next = disk.nodes, .is_folder = is_folder, .owner = disk.user};
    snprintf(node->name, sizeof node->name, "%s", name);
    return disk.nodes = node;
}

void sim_reset(void)
{
    while (disk.nodes) {
        struct sim_node *node = disk.nodes;
        disk.nodes = node->next;
        sim_node_free(node);
    }
    disk = (struct sim_disk){0};
    disk.root = make_node("/", true);
}

static bool refuse(int cause)
{
    errno = cause;
    return false;
}

static int open_node(struct sim_node *node)
{
    if (!node || node == disk.corrupt) {
        errno = node ? EUCLEAN : ENOENT;
        return -1;
    }
    for (size_t i = 0; i < COUNT_OF(disk.open); i++) {
        if (!disk.open[i]) {
            disk.open[i] = node;
            return FIRST_FD + (int)i;
        }
    }
    abort();
}

static struct sim_node *node_of(int fd)
{
    if (fd < FIRST_FD || !disk.open[fd - FIRST_FD])
        abort();
    return disk.open[fd - FIRST_FD];
}

int sim_open_root(void)
{
    return open_node(disk.root);
}

static void mark_reachable(struct sim_node *node) /* NOLINT(misc-no-recursion) */
{
    node->is_removed = false;
    size_t count = 0;
    const struct sim_entry *entries = node->is_folder ? sim_node_entries(node, &count) : NULL;
    for (size_t i = 0; i < count; i++)
        mark_reachable(entries[i].node);
}

void sim_lose_power(void)
{
    struct span stale = {0};
    for (const struct sim_node *node = disk.nodes; node; node = node->next)
        if (node->is_removed && !node->changes && strstr(node->name, ".log") && chance(2))
            stale = buffer_span(&node->durable);
    for (struct sim_node *node = disk.nodes; node; node = node->next) {
        sim_node_lose_power(node, stale);
        node->is_removed = true;
    }
    mark_reachable(disk.root);
    disk.is_off = false;
}

/* It follows the folders, since a long run leaves very many removed files in the list of nodes. */
static uint64_t used_bytes_of(const struct sim_node *node) /* NOLINT(misc-no-recursion) */
{
    if (!node->is_folder)
        return node->visible.size;
    size_t count;
    const struct sim_entry *entries = sim_node_entries(node, &count);
    uint64_t size_bytes = 0;
    for (size_t i = 0; i < count; i++)
        size_bytes += used_bytes_of(entries[i].node);
    return size_bytes;
}

uint64_t sim_used_bytes(void)
{
    return used_bytes_of(disk.root);
}

struct sim_node *sim_find_file(const char *part, size_t place)
{
    for (struct sim_node *node = disk.nodes; node; node = node->next)
        if (!node->is_folder && !node->is_removed && strstr(node->name, part) && !place--)
            return node;
    return NULL;
}

/* Tells whether the step takes effect. */
static bool step(void)
{
    if (disk.is_off)
        return refuse(EIO);
    if (disk.is_read_only)
        return refuse(EROFS);
    disk.is_off = ++disk.steps == disk.cut_at_step;
    return disk.steps != disk.fail_at_step || refuse(EIO);
}

static struct sim_node *find_or_make(int parent, const char *name, bool is_folder)
{
    struct sim_node *node = sim_node_find(node_of(parent), name);
    if (!node && step()) {
        node = make_node(name, is_folder);
        sim_node_relink(node_of(parent), "", name, node);
    }
    return node;
}

bool disk_make_folder(int parent, const char *name)
{
    return find_or_make(parent, name, true) != NULL;
}

int disk_open_folder(int parent, const char *name)
{
    struct sim_node *node = sim_node_find(node_of(parent), name);
    errno = ENOTDIR;
    return !node || node->is_folder ? open_node(node) : -1;
}

/* A copy of the entries, since the caller may remove what it is shown. */
struct disk_listing {
    struct buffer entries;
    size_t offset;
};

struct disk_listing *disk_listing_open(int folder)
{
    struct disk_listing *listing = calloc(1, sizeof *listing);
    buffer_add(&listing->entries, buffer_span(&node_of(folder)->visible));
    return listing;
}

const char *disk_listing_next(struct disk_listing *listing)
{
    errno = 0;
    if (listing->offset == listing->entries.size)
        return NULL;
    const struct sim_entry *entry = (const void *)(listing->entries.data + listing->offset);
    listing->offset += sizeof *entry;
    disk.listed_count++;
    return entry->name;
}

void disk_listing_close(struct disk_listing **listing)
{
    if (*listing)
        buffer_free(&(*listing)->entries);
    free(*listing);
    *listing = NULL;
}

bool disk_list(int folder, void (*visit)(void *context, const char *name), void *context)
{
    struct disk_listing *listing = disk_listing_open(folder);
    for (const char *name; (name = disk_listing_next(listing)) != NULL;)
        visit(context, name);
    disk_listing_close(&listing);
    return true;
}

bool disk_lock(int folder, int patience_ms)
{
    (void)folder;
    (void)patience_ms;
    return !disk.has_stuck_lock || refuse(EWOULDBLOCK);
}

void disk_unlock(int folder)
{
    (void)folder;
}

uid_t disk_owner_of_new_files(int folder)
{
    (void)folder;
    return disk.user;
}

uint64_t disk_free_bytes(int folder)
{
    (void)folder;
    if (!disk.capacity_bytes)
        return UINT64_MAX;
    return disk.capacity_bytes > sim_used_bytes() ? disk.capacity_bytes - sim_used_bytes() : 0;
}

bool disk_overwrites_cheaply(int file)
{
    (void)file;
    return !disk.is_log_structured;
}

bool disk_sync(int file)
{
    struct sim_node *node = node_of(file);
    disk.sync_count++;
    disk.resizing_sync_count += !node->is_folder && node->visible.size != node->durable.size;
    bool was_working = !disk.is_off && !disk.is_read_only;
    if (!step()) {
        if (was_working && !node->is_folder)
            sim_node_forget_changes(node);
        return false;
    }
    if (!disk.is_off && !(disk.ignores_syncs_of && strstr(node->name, disk.ignores_syncs_of)))
        sim_node_sync(node);
    return !node->is_removed || refuse(ENOENT);
}

bool disk_sync_folder(int folder)
{
    return disk_sync(folder);
}

int disk_open(int folder, const char *name, enum disk_access access)
{
    if (access < DISK_WRITE)
        return open_node(sim_node_find(node_of(folder), name));
    struct sim_node *node = find_or_make(folder, name, false);
    return node ? open_node(node) : -1;
}

int64_t disk_size(int fd, const char *name)
{
    const struct sim_node *node = *name ? sim_node_find(node_of(fd), name) : node_of(fd);
    errno = ENOENT;
    return node ? (int64_t)node->visible.size : -1;
}

struct disk_facts disk_examine(int fd, const char *name)
{
    const struct sim_node *node = *name ? sim_node_find(node_of(fd), name) : node_of(fd);
    if (!node)
        return (struct disk_facts){.owner = DISK_NO_OWNER};
    return (struct disk_facts){.size_bytes = node->visible.size, .owner = node->owner};
}

ssize_t disk_read(int file, uint64_t offset, void *bytes, size_t size)
{
    struct span contents = buffer_span(&node_of(file)->visible);
    errno = EIO;
    if (node_of(file) == disk.unreadable || disk.fails_all_reads)
        return -1;
    if (offset >= contents.size)
        return 0;
    contents = span_at_most(span_after(contents, (size_t)offset), size);
    memcpy(bytes, contents.data, contents.size);
    disk.read_bytes += contents.size;
    return (ssize_t)contents.size;
}

bool disk_write(int file, uint64_t offset, const struct span *parts, size_t count)
{
    if (!step())
        return false;
    struct sim_node *node = node_of(file);
    node->last_writer = disk.user;
    struct buffer bytes = {0};
    for (size_t i = 0; i < count; i++)
        buffer_add(&bytes, parts[i]);
    uint64_t others_bytes = sim_used_bytes() - (node->is_removed ? 0 : node->visible.size);
    size_t wanted = bytes.size;
    while (disk.capacity_bytes && bytes.size && offset + bytes.size > node->visible.size &&
           others_bytes + offset + bytes.size > disk.capacity_bytes)
        bytes.size--;
    if (bytes.size)
        sim_node_write(node, (size_t)offset, buffer_span(&bytes));
    if (others_bytes + node->visible.size > disk.peak_bytes)
        disk.peak_bytes = others_bytes + node->visible.size;
    bool whole = bytes.size == wanted;
    buffer_free(&bytes);
    return whole || refuse(ENOSPC);
}

bool disk_truncate(int file, uint64_t size)
{
    if (!step())
        return false;
    sim_node_write(node_of(file), (size_t)size, (struct span){0});
    return true;
}

static void run_intruder(void)
{
    void (*intruder)(void) = disk.intruder;
    disk.intruder = NULL;
    if (intruder)
        intruder();
}

bool disk_rename(int folder, const char *from, const char *to)
{
    run_intruder();
    struct sim_node *node = sim_node_find(node_of(folder), from);
    if (!node || !step())
        return node ? false : refuse(ENOENT);
    sim_node_relink(node_of(folder), from, to, node);
    return true;
}

bool disk_remove(int folder, const char *name)
{
    run_intruder();
    struct sim_node *node = sim_node_find(node_of(folder), name);
    if (!node || !step())
        return node ? false : refuse(ENOENT);
    sim_node_relink(node_of(folder), name, "", NULL);
    node->is_removed = true;
    return true;
}

void disk_close(int *fd)
{
    if (*fd >= FIRST_FD && node_of(*fd))
        disk.open[*fd - FIRST_FD] = NULL;
    *fd = -1;
}
