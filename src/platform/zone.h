/* Time zones. */
#ifndef TARRY_PLATFORM_ZONE_H
#define TARRY_PLATFORM_ZONE_H

#include <stdint.h>

/* How far the zone's clocks are ahead of UTC at that time. `zone` is as $TZ has it, or NULL. */
int32_t zone_offset_s(const char *zone, int64_t epoch_s);

#endif
