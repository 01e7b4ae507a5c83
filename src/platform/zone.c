#include "platform/zone.h"

#include <stdlib.h>
#include <time.h>

int32_t zone_offset_s(const char *zone, int64_t epoch_s)
{
    struct tm local = {0};
    if (zone && setenv("TZ", zone, 1) == 0) {
        tzset();
        time_t time = (time_t)epoch_s;
        localtime_r(&time, &local);
    }
    return (int32_t)local.tm_gmtoff;
}
