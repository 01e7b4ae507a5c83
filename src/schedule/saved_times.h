/* Keeps on flash when each schedule with `at` or a command runs next, so that the next agent can
 * tell which runs it has missed. The files are schedules-a and schedules-b. They are written only
 * when one of those times changes, and never if there is no such schedule. */
#ifndef TARRY_SCHEDULE_SAVED_TIMES_H
#define TARRY_SCHEDULE_SAVED_TIMES_H

#include "config/config.h"
#include "store/checkpoint.h"

struct saved_time {
    uint32_t checksum; /* of the schedule's name and times */
    int64_t due_ms;    /* since 1970, in whole seconds */
};

struct saved_times {
    int folder;
    struct checkpoint checkpoint;
    uint64_t values[CONFIG_MAX_SCHEDULES]; /* a checksum in the upper half, and seconds below */
};

void saved_times_load(struct saved_times *saved, int folder);
/* Returns 0 if no time is saved for that checksum. */
int64_t saved_times_find(const struct saved_times *saved, uint32_t checksum);
/* If the write fails, it logs that, and tries again only at the next change. */
void saved_times_replace(struct saved_times *saved, const struct saved_time *times, size_t count);

#endif
