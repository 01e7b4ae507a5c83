/* A file or folder of the simulated disk: what a reader sees, what is durable, and the changes
 * between the two. A folder's contents are its entries. */
#ifndef TARRY_TESTS_SIM_NODE_H
#define TARRY_TESTS_SIM_NODE_H

#include "base/buffer.h"

struct sim_entry {
    char name[48];
    struct sim_node *node;
};

/* In a file, a write, or with no bytes a truncation. In a folder, a name that goes, one that
 * comes, or both at once. */
struct sim_change {
    struct sim_change *next;
    char removed[48];
    struct sim_entry added;
    size_t offset;
    size_t size;
    char bytes[];
};

struct sim_node {
    struct sim_node *next;
    char name[48];
    bool is_folder;
    bool is_removed;
    unsigned owner;
    unsigned last_writer;
    struct buffer visible;
    struct buffer durable;
    struct sim_change *changes;
};

void sim_node_write(struct sim_node *file, size_t offset, struct span bytes);
void sim_node_relink(struct sim_node *folder, const char *removed, const char *added,
                     struct sim_node *node);

struct sim_entry *sim_node_entries(const struct sim_node *folder, size_t *count);
struct sim_node *sim_node_find(const struct sim_node *folder, const char *name);

void sim_node_sync(struct sim_node *node);
/* As Linux does after a failed sync: the changes stay visible, and are never written. */
void sim_node_forget_changes(struct sim_node *node);
/* Keeps, drops, tears or garbles each change on its own. Garbage may come from `stale`. */
void sim_node_lose_power(struct sim_node *node, struct span stale);
void sim_node_free(struct sim_node *node);

#endif
