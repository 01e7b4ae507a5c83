#include "state/counters.h"

#include <string.h>

enum {
    COUNTERS_AT = 2 * COUNTERS_BOOTS,
};

void counters_load(struct counters *counters, int folder)
{
    *counters = (struct counters){.folder = folder, .checkpoint = {.name = "ledger"}};
    if (folder >= 0)
        checkpoint_load(&counters->checkpoint, folder, counters->values,
                        COUNT_OF(counters->values));
}

bool counters_are_new(const struct counters *counters)
{
    return counters->checkpoint.generation == 0;
}

bool counters_need_saving(const struct counters *counters)
{
    return counters->needs_saving;
}

void counters_request_saving(struct counters *counters)
{
    counters->needs_saving = true;
}

bool counters_save(struct counters *counters, struct error *error)
{
    if (!counters->needs_saving)
        return true;
    if (!checkpoint_store(&counters->checkpoint, counters->folder, counters->values,
                          COUNT_OF(counters->values)))
        return FAIL_ERRNO(error, ERROR_IO, "cannot save the ledger");
    counters->needs_saving = false;
    return true;
}

void counters_add(struct counters *counters, enum counter counter, uint64_t count)
{
    counters->values[COUNTERS_AT + counter] += count;
    if (count && counter != COUNT_CONFIRMED)
        counters->needs_saving = true;
}

void counters_subtract(struct counters *counters, enum counter counter, uint64_t count)
{
    uint64_t *value = &counters->values[COUNTERS_AT + counter];
    if (count && *value)
        counters->needs_saving = true;
    *value -= count < *value ? count : *value;
}

void counters_set(struct counters *counters, enum counter counter, uint64_t value)
{
    if (counters->values[COUNTERS_AT + counter] != value)
        counters->needs_saving = true;
    counters->values[COUNTERS_AT + counter] = value;
}

void counters_note(struct counters *counters, enum counter counter, uint64_t value)
{
    counters->values[COUNTERS_AT + counter] = value;
}

uint64_t counters_total(const struct counters *counters, enum counter counter)
{
    return counters->values[COUNTERS_AT + counter];
}

void counters_set_boot_start(struct counters *counters, uint64_t boot, int64_t epoch_ms)
{
    uint64_t *values = counters->values;
    if (values[0] != boot)
        memmove(values + 2, values, (COUNTERS_AT - 2) * sizeof *values);
    values[0] = boot;
    values[1] = (uint64_t)epoch_ms;
    counters->needs_saving = true;
}

int64_t counters_boot_start_ms(const struct counters *counters, uint64_t boot)
{
    for (size_t i = 0; i < COUNTERS_AT; i += 2)
        if (boot && counters->values[i] == boot)
            return (int64_t)counters->values[i + 1];
    return 0;
}
