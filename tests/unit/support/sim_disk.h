/* Takes the place of platform/disk.c: a disk in RAM that can lose power, fill up and fail. */
#ifndef TARRY_TESTS_SIM_DISK_H
#define TARRY_TESTS_SIM_DISK_H

#include "platform/disk.h"
#include "support/sim_node.h"

struct sim_disk {
    /* Every call that changes or syncs something is a step, counted from 1. */
    uint64_t steps;
    uint64_t cut_at_step; /* that step is the last one, and its caller never learns the result */
    uint64_t fail_at_step;
    bool is_off;
    bool is_read_only;
    uint64_t capacity_bytes;      /* 0 for no limit */
    const char *ignores_syncs_of; /* whatever has this in its name */
    const struct sim_node *unreadable;
    const struct sim_node *corrupt; /* cannot be opened */
    bool fails_all_reads;
    bool has_stuck_lock;
    bool is_log_structured; /* like UBIFS. Otherwise it is like ext4 */
    uid_t user;             /* who is calling */
    /* Another process, which runs once, just before the next rename or removal. */
    void (*intruder)(void);

    uint64_t peak_bytes;
    uint64_t read_bytes;
    uint64_t listed_count; /* of names */
    uint64_t sync_count;
    uint64_t resizing_sync_count; /* of files whose size has changed, which ext4 has to journal */
    struct sim_node *nodes;
    struct sim_node *root;
    struct sim_node *open[256];
};

extern struct sim_disk disk;

/* Leaves an empty disk. */
void sim_reset(void);
int sim_open_root(void);
/* Decides the fate of all that was not synced, and turns the disk on again. */
void sim_lose_power(void);
uint64_t sim_used_bytes(void);
/* The file at this place among those that have `part` in their names, or NULL. */
struct sim_node *sim_find_file(const char *part, size_t place);

#endif
