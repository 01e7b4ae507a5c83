/* Looks up the offset of a time zone. */
#ifndef TARRY_PLATFORM_ZONE_H
#define TARRY_PLATFORM_ZONE_H

#include <stdint.h>

/* Returns how far the zone's clocks are ahead of UTC at that time. `zone` is a value for $TZ, or
 * NULL for UTC. */
int32_t zone_offset_s(const char *zone, int64_t epoch_s);

#endif
