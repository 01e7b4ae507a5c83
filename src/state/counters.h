/* What the agent remembers besides messages: its counters, and the wall time at which each recent
 * boot began. They are stored together, in the files ledger-a and ledger-b of the spool's folder.
 */
#ifndef TARRY_STATE_COUNTERS_H
#define TARRY_STATE_COUNTERS_H

#include "base/error.h"
#include "store/checkpoint.h"

/* These numbers are stored. */
enum counter {
    COUNT_CONFIRMED = 0,
    COUNT_REFUSALS = 1,
    COUNT_EXPIRED = 2,
    COUNT_OVERFLOW = 3,
    COUNT_DAMAGED = 4,
    COUNT_CANCELLED = 5,
    COUNT_INBOX_DAMAGED = 6,
    COUNT_COMMANDS_DONE = 7,
    COUNT_COMMANDS_STARTED = 8,
    COUNT_COMMANDS_FAILED = 9,
    COUNT_COMMANDS_EXPIRED = 10,
    COUNT_COMMANDS_INTERRUPTED = 11,
    COUNT_COMMANDS_CANCELLED = 12,
    COUNT_COMMANDS_SUPERSEDED = 13,
    COUNT_COMMANDS_REFUSED = 14,
    COUNT_IDS_FORGOTTEN = 15,
    COUNT_CANCELS_FORGOTTEN = 16,
    /* 1 while the cancel queue has a copy of each notice that waits in the command queue. */
    FLAG_CANCELS_HAVE_COPIES = 17,
    /* A closed batch is one record. This is how many more readings than records there are. */
    COUNT_FURTHER_READINGS = 18,
    /* See state/byte_budget.h. */
    BUDGET_USED_BYTES = 19,
    BUDGET_AGE_MS = 20,
    BUDGET_MONTH = 21,
    BUDGET_CLOCK_MONTH = 22,
    COUNT_COMMANDS_APPLIED = 23,
    COUNT_COMMANDS_ROLLED_BACK = 24,
    /* In milliseconds since 1970, or 0. They are in the order of net/certificate_ends.h. */
    CLIENT_CERTIFICATE_END = 25,
    BROKER_CERTIFICATE_END = 26,
    CA_CERTIFICATE_END = 27,
    COUNT_COMMANDS_MISSED = 28,
    COUNTER_COUNT,
};

enum {
    COUNTERS_BOOTS = 8,
};

struct counters {
    int folder;
    struct checkpoint checkpoint;
    /* Pairs of a boot's id and its start since 1970, newest first, and then the counters. */
    uint64_t values[2 * COUNTERS_BOOTS + COUNTER_COUNT];
    bool needs_saving;
};

/* With `folder` -1, or with no files in it, every counter starts at 0. */
void counters_load(struct counters *counters, int folder);
/* Whether they have never been saved, as in the agent's first run. */
bool counters_are_new(const struct counters *counters);

/* Confirms alone are not worth a write to flash. They are saved with the next change that is, or
 * after counters_request_saving(). */
bool counters_need_saving(const struct counters *counters);
void counters_request_saving(struct counters *counters);
/* Does nothing unless they need saving. */
bool counters_save(struct counters *counters, struct error *error);

void counters_add(struct counters *counters, enum counter counter, uint64_t count);
/* Stops at 0. */
void counters_subtract(struct counters *counters, enum counter counter, uint64_t count);
void counters_set(struct counters *counters, enum counter counter, uint64_t value);
/* Sets a value whose change alone is not worth a write to flash. */
void counters_note(struct counters *counters, enum counter counter, uint64_t value);
uint64_t counters_total(const struct counters *counters, enum counter counter);

void counters_set_boot_start(struct counters *counters, uint64_t boot, int64_t epoch_ms);
/* Returns 0 unless the clock was trusted at some time during that boot. */
int64_t counters_boot_start_ms(const struct counters *counters, uint64_t boot);

#endif
