#include "spool/ledger.h"

#include <string.h>

enum {
    COUNTERS_AT = 2 * LEDGER_BOOTS,
};

void ledger_load(struct ledger *ledger, int folder)
{
    *ledger = (struct ledger){.checkpoint = {.name = "ledger"}};
    checkpoint_load(&ledger->checkpoint, folder, ledger->values, COUNT_OF(ledger->values));
}

bool ledger_save(struct ledger *ledger, int folder, struct error *error)
{
    if (ledger->unsaved &&
        !checkpoint_store(&ledger->checkpoint, folder, ledger->values, COUNT_OF(ledger->values)))
        return FAIL_ERRNO(error, EX_IOERR, "cannot save the ledger");
    ledger->unsaved = false;
    return true;
}

void ledger_count(struct ledger *ledger, enum counter counter, uint64_t count)
{
    ledger->values[COUNTERS_AT + counter] += count;
    /* Confirms alone are not worth a write to flash. They are saved with the next that is. */
    ledger->unsaved |= count && counter != COUNT_CONFIRMED;
}

uint64_t ledger_total(const struct ledger *ledger, enum counter counter)
{
    return ledger->values[COUNTERS_AT + counter];
}

void ledger_set_boot_start(struct ledger *ledger, uint64_t boot, int64_t epoch_ms)
{
    uint64_t *values = ledger->values;
    if (values[0] != boot)
        memmove(values + 2, values, (COUNTERS_AT - 2) * sizeof *values);
    values[0] = boot;
    values[1] = (uint64_t)epoch_ms;
    ledger->unsaved = true;
}

int64_t ledger_boot_start_ms(const struct ledger *ledger, uint64_t boot)
{
    for (size_t i = 0; i < COUNTERS_AT; i += 2)
        if (boot && ledger->values[i] == boot)
            return (int64_t)ledger->values[i + 1];
    return 0;
}
