/* Decides whether a reading differs enough from what was last sent. Each value is compared with its
 * own last value that was sent, so a slow drift adds up. */
#ifndef TARRY_SCHEDULE_DEADBAND_H
#define TARRY_SCHEDULE_DEADBAND_H

#include "config/config.h"
#include "schedule/reading_line.h"

/* A zeroed deadband has sent nothing, and so lets the next reading pass. */
struct deadband {
    int64_t sent_ms;
    size_t value_count;
    struct buffer *sent_values;
};

/* `next_run_ms` is how long it is until the next reading. */
bool deadband_lets_pass(const struct deadband *deadband, const struct schedule *schedule,
                        const struct reading *reading, int64_t now_ms, int64_t next_run_ms);
/* Each reading must have as many fields as the first, until deadband_reset(). */
void deadband_note_sent(struct deadband *deadband, const struct reading *reading, int64_t now_ms);
void deadband_reset(struct deadband *deadband);

#endif
