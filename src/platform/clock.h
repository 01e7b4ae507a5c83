/* The machine's clocks. */
#ifndef TARRY_PLATFORM_CLOCK_H
#define TARRY_PLATFORM_CLOCK_H

#include <stdbool.h>
#include <stdint.h>

/* Since boot, suspend included. Every delay and timeout runs on this, so no step changes one. */
int64_t clock_uptime_ms(void);
/* Since 1970, if the clock is right. */
int64_t clock_wall_ms(void);
/* Whether the kernel says, at this moment, that NTP or the like has set the wall clock. */
bool clock_is_synchronised(void);
/* Differs from boot to boot. 0 where /proc is not mounted. */
uint64_t clock_boot_id(void);

#endif
