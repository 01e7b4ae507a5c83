#include "platform/zone.h"

#include <limits.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

int32_t zone_offset_s(const char *zone, int64_t epoch_s)
{
    if (!zone)
        return 0;
    /* The C library takes a zone only from the environment. It is lent one for this call, since
     * handlers inherit the agent's own TZ. */
    char variable[PATH_MAX];
    snprintf(variable, sizeof variable, "TZ=%s", zone);
    char *lent[] = {variable, NULL};
    char **own = environ;
    environ = lent;
    tzset();
    struct tm local = {0};
    time_t time = (time_t)epoch_s;
    localtime_r(&time, &local);
    environ = own;
    return (int32_t)local.tm_gmtoff;
}
