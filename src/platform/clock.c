#include "platform/clock.h"

#include "platform/file.h"

#include <stdlib.h>
#include <string.h>
#include <sys/timex.h>
#include <time.h>

enum {
    /* The kernel's `maxerror` while nothing has synchronised the clock. */
    UNKNOWN_ERROR_US = 16000000,
    /* The reference ntpd starts by writing the same 16 s, but as microseconds. */
    NTPD_UNKNOWN_ERROR_US = 16,
};

static int64_t read_ms(clockid_t clock)
{
    struct timespec time = {0};
    clock_gettime(clock, &time);
    return (int64_t)time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

int64_t clock_uptime_ms(void)
{
    return read_ms(CLOCK_BOOTTIME);
}

int64_t clock_wall_ms(void)
{
    return read_ms(CLOCK_REALTIME);
}

bool clock_is_synchronised(void)
{
    struct timex state = {0};
    if (adjtimex(&state) < 0)
        return false;
    /* systemd-timesyncd, ntpd, and chrony with rtcsync clear this flag. */
    if (!(state.status & STA_UNSYNC))
        return true;
    /* BusyBox's ntpd clears it too, but gives no bound on the error, so the kernel sets it again
     * within a second. What lasts is the measured offset, which the kernel goes on correcting. */
    if (state.status & STA_PLL)
        return state.offset != 0;
    /* Without rtcsync, chrony leaves the flag set, and only gives that bound. */
    return state.maxerror < UNKNOWN_ERROR_US && state.esterror != NTPD_UNKNOWN_ERROR_US;
}

uint64_t clock_boot_id(void)
{
    struct buffer uuid = {0};
    char digits[17] = "";
    if (file_read("/proc/sys/kernel/random/boot_id", 64, &uuid) && uuid.size >= 18) {
        memcpy(digits, uuid.data, 8);
        memcpy(digits + 8, uuid.data + 9, 4);
        memcpy(digits + 12, uuid.data + 14, 4);
    }
    buffer_free(&uuid);
    return strtoull(digits, NULL, 16);
}
