/* An alarm is a timer on the wall clock. Unlike the timeout of poll(), it rings with no slack and
 * counts time spent in suspend. It also rings when the wall clock is stepped. */
#ifndef TARRY_PLATFORM_ALARM_H
#define TARRY_PLATFORM_ALARM_H

#include <stdint.h>

/* Returns a descriptor that becomes readable when the alarm rings, or -1. */
int alarm_open(void);
/* Sets the alarm to a time since 1970. This also silences an alarm that is ringing. */
void alarm_set(int alarm, int64_t at_ms);

#endif
