/* A timer for times of day. Unlike the timeout of poll(), it has no slack, counts a suspend, and
 * also rings when the wall clock is stepped. */
#ifndef TARRY_PLATFORM_ALARM_H
#define TARRY_PLATFORM_ALARM_H

#include <stdint.h>

/* Returns a descriptor that is readable once it rings, or -1. */
int alarm_open(void);
/* `at_ms` is since 1970. Setting it again silences it. */
void alarm_set(int alarm, int64_t at_ms);

#endif
