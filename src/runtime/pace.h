/* At most so many a second, evenly. */
#ifndef TARRY_RUNTIME_PACE_H
#define TARRY_RUNTIME_PACE_H

#include <stdint.h>

struct pace {
    int64_t rate; /* 0 for no limit */
    int64_t due_ns;
};

int64_t pace_due_ms(const struct pace *pace);
void pace_count(struct pace *pace, int64_t now_ms);

#endif
