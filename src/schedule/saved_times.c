#include "schedule/saved_times.h"

#include "base/units.h"
#include "runtime/report.h"

#include <string.h>

_Static_assert((int)CONFIG_MAX_SCHEDULES <= CHECKPOINT_MAX_VALUES, "each schedule needs a value");

void saved_times_load(struct saved_times *saved, int folder)
{
    *saved = (struct saved_times){.folder = folder, .checkpoint = {.name = "schedules"}};
    checkpoint_load(&saved->checkpoint, folder, saved->values, COUNT_OF(saved->values));
}

int64_t saved_times_find(const struct saved_times *saved, uint32_t checksum)
{
    for (size_t i = 0; i < COUNT_OF(saved->values); i++)
        if (saved->values[i] >> 32 == checksum)
            return (uint32_t)saved->values[i] * SECOND_MS;
    return 0;
}

void saved_times_replace(struct saved_times *saved, const struct saved_time *times, size_t count)
{
    uint64_t values[COUNT_OF(saved->values)] = {0};
    for (size_t i = 0; i < count; i++)
        values[i] = (uint64_t)times[i].checksum << 32 | (uint32_t)(times[i].due_ms / SECOND_MS);
    if (memcmp(values, saved->values, sizeof values) == 0)
        return;
    memcpy(saved->values, values, sizeof values);
    if (checkpoint_store(&saved->checkpoint, saved->folder, values, COUNT_OF(values)))
        return;
    struct error error;
    error_set_errno(&error, ERROR_IO, "cannot save when the schedules run next");
    report("%s", error.text);
}
