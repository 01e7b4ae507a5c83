#include "schedule/deadband.h"

#include <ctype.h>
#include <stdlib.h>

static struct span trimmed(struct span text)
{
    /* Some drivers end a value with NUL. */
    while (text.size &&
           (isspace((unsigned char)text.data[text.size - 1]) || !text.data[text.size - 1]))
        text.size--;
    while (text.size && isspace((unsigned char)text.data[0]))
        text = span_after(text, 1);
    return text;
}

static bool has_moved(struct span sent, struct span value, struct decimal least)
{
    struct decimal before;
    struct decimal now;
    if (!decimal_parse(trimmed(sent), &before) || !decimal_parse(trimmed(value), &now))
        return !span_equals(sent, value);
    struct decimal distance = decimal_distance(before, now);
    return (distance.whole || distance.fraction) && !decimal_is_less(distance, least);
}

bool deadband_lets_pass(const struct deadband *deadband, const struct schedule *schedule,
                        const struct reading *reading, int64_t now_ms, int64_t next_run_ms)
{
    if (!deadband->sent_values)
        return true;
    /* This one goes if the next would be too late. The eighth allows for runs that are uneven. */
    int64_t silence_ms = now_ms - deadband->sent_ms + next_run_ms - next_run_ms / 8;
    if (schedule->max_silence_ms && silence_ms >= schedule->max_silence_ms)
        return true;
    for (size_t i = 0; i < reading->field_count; i++) {
        struct span value = reading->fields[i].value;
        if (value.data &&
            has_moved(buffer_span(&deadband->sent_values[i]), value, *schedule->deadband))
            return true;
    }
    return false;
}

/* If memory runs out, a value is forgotten, and the next reading is sent. */
void deadband_note_sent(struct deadband *deadband, const struct reading *reading, int64_t now_ms)
{
    if (!deadband->sent_values)
        deadband->sent_values = calloc(reading->field_count, sizeof *deadband->sent_values);
    deadband->value_count = deadband->sent_values ? reading->field_count : 0;
    deadband->sent_ms = now_ms;
    for (size_t i = 0; i < deadband->value_count; i++) {
        if (reading->fields[i].value.data) {
            buffer_clear(&deadband->sent_values[i]);
            buffer_add(&deadband->sent_values[i], reading->fields[i].value);
        }
    }
}

void deadband_reset(struct deadband *deadband)
{
    for (size_t i = 0; i < deadband->value_count; i++)
        buffer_free(&deadband->sent_values[i]);
    free(deadband->sent_values);
    *deadband = (struct deadband){0};
}
