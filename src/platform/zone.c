#include "platform/zone.h"

#include <stdlib.h>
#include <time.h>

int32_t zone_offset_s(const char *zone, int64_t epoch_s)
{
    struct tm local = {0};
    if (zone && setenv("TZ", zone, 1) == 0) {
        tzset();
        localtime_r(&(time_t){(time_t)epoch_s}, &local);
    }
    return (int32_t)local.tm_gmtoff;
}
