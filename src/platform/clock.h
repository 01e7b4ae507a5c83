/* Reads the machine's clocks. Unit tests replace this module with a fake clock. */
#ifndef TARRY_PLATFORM_CLOCK_H
#define TARRY_PLATFORM_CLOCK_H

#include <stdbool.h>
#include <stdint.h>

/* The start of 2026. A wall clock that is before it is wrong for certain. */
#define CLOCK_EARLIEST_MS INT64_C(1767225600000)

/* Returns the time since boot, including suspend. Every delay and timeout runs on this clock, so a
 * step of the wall clock changes none of them. */
int64_t clock_uptime_ms(void);
/* Returns the time since 1970 by the wall clock, which may be wrong. */
int64_t clock_wall_ms(void);
/* Whether the kernel says, at this moment, that NTP or the like has set the wall clock. */
bool clock_is_synchronised(void);
/* Returns a number that differs from boot to boot, or 0 if /proc is not mounted. */
uint64_t clock_boot_id(void);

#endif
