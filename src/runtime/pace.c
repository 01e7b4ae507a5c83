#include "runtime/pace.h"

enum {
    MILLISECOND_NS = 1000000,
    /* A late wake-up is made up for, but no longer pause. */
    CREDIT_MS = 20,
};

int64_t pace_due_ms(const struct pace *pace)
{
    return pace->due_ns / MILLISECOND_NS;
}

void pace_count(struct pace *pace, int64_t now_ms)
{
    if (!pace->rate)
        return;
    if (pace_due_ms(pace) < now_ms - CREDIT_MS)
        pace->due_ns = now_ms * MILLISECOND_NS;
    pace->due_ns += (1000 * MILLISECOND_NS + pace->rate - 1) / pace->rate;
}
