/* What the agent remembers besides messages: its counters, and the wall time of recent boots. */
#ifndef TARRY_STATE_COUNTERS_H
#define TARRY_STATE_COUNTERS_H

#include "base/error.h"
#include "store/checkpoint.h"

/* Stored by position: add new ones at the end. */
enum counter {
    COUNT_CONFIRMED,
    COUNT_REFUSALS,
    COUNT_EXPIRED,
    COUNT_OVERFLOW,
    COUNT_DAMAGED,
    COUNT_CANCELLED,
    COUNT_INBOX_DAMAGED,
    /* One for each way in which a command can end, in the order of `enum outcome`. */
    COUNT_COMMANDS_DONE,
    COUNT_COMMANDS_STARTED,
    COUNT_COMMANDS_FAILED,
    COUNT_COMMANDS_EXPIRED,
    COUNT_COMMANDS_INTERRUPTED,
    COUNT_COMMANDS_CANCELLED,
    COUNT_COMMANDS_SUPERSEDED,
    COUNT_COMMANDS_REFUSED,
    COUNTER_COUNT,
};

enum {
    COUNTERS_BOOTS = 8,
};

struct counters {
    struct checkpoint checkpoint;
    /* Pairs of a boot's id and its start since 1970, newest first, and then the counters. */
    uint64_t values[2 * COUNTERS_BOOTS + COUNTER_COUNT];
    bool unsaved;
};

void counters_load(struct counters *counters, int folder);
bool counters_save(struct counters *counters, int folder, struct error *error);

void counters_add(struct counters *counters, enum counter counter, uint64_t count);
uint64_t counters_total(const struct counters *counters, enum counter counter);

void counters_set_boot_start(struct counters *counters, uint64_t boot, int64_t epoch_ms);
/* 0 unless the clock was trusted during that boot. */
int64_t counters_boot_start_ms(const struct counters *counters, uint64_t boot);

#endif
