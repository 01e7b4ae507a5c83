/* Wraps the C library's wall clock. The file $FAKE_CLOCK holds the seconds to add to it, and then
 * what adjtimex() is to give: the status, maxerror, esterror and offset. */
#include "platform/file.h"

#include <stdlib.h>
#include <sys/timerfd.h>
#include <sys/timex.h>
#include <time.h>

#if _REDIR_TIME64
#define NAMED(prefix, name, name64) __asm__(prefix name64) __attribute__((used))
#else
#define NAMED(prefix, name, name64) __asm__(prefix name) __attribute__((used))
#endif

extern int real_clock_gettime(clockid_t clock, struct timespec *time)
    NAMED("__real_", "clock_gettime", "__clock_gettime64");
int fake_clock_gettime(clockid_t clock, struct timespec *time)
    NAMED("__wrap_", "clock_gettime", "__clock_gettime64");
time_t fake_time(time_t *out) NAMED("__wrap_", "time", "__time64");
int fake_adjtimex(struct timex *state) NAMED("__wrap_", "adjtimex", "__adjtimex_time64");

extern int real_timerfd_settime(int fd, int flags, const struct itimerspec *time,
                                struct itimerspec *old)
    NAMED("__real_", "timerfd_settime", "__timerfd_settime64");
int fake_timerfd_settime(int fd, int flags, const struct itimerspec *time, struct itimerspec *old)
    NAMED("__wrap_", "timerfd_settime", "__timerfd_settime64");

static int64_t read_offset_s(struct timex *state)
{
    struct buffer text = {0};
    if (!file_read(getenv("FAKE_CLOCK"), 100, &text))
        abort();
    char *rest;
    int64_t offset_s = strtoll(text.data, &rest, 10);
    state->status = (int)strtol(rest, &rest, 10);
    state->maxerror = strtol(rest, &rest, 10);
    state->esterror = strtol(rest, &rest, 10);
    state->offset = strtol(rest, &rest, 10);
    buffer_free(&text);
    return offset_s;
}

int fake_clock_gettime(clockid_t clock, struct timespec *time)
{
    struct timex unused;
    int64_t offset_s = clock == CLOCK_REALTIME ? read_offset_s(&unused) : 0;
    int result = real_clock_gettime(clock, time);
    time->tv_sec += offset_s;
    return result;
}

time_t fake_time(time_t *out)
{
    struct timespec time;
    fake_clock_gettime(CLOCK_REALTIME, &time);
    if (out)
        *out = time.tv_sec;
    return time.tv_sec;
}

int fake_adjtimex(struct timex *state)
{
    read_offset_s(state);
    return state->status & STA_UNSYNC ? TIME_ERROR : TIME_OK;
}

int fake_timerfd_settime(int fd, int flags, const struct itimerspec *time, struct itimerspec *old)
{
    struct timex unused;
    struct itimerspec real = *time;
    /* Only the alarm on the wall clock has this flag. */
    if (flags & TFD_TIMER_CANCEL_ON_SET)
        real.it_value.tv_sec -= read_offset_s(&unused);
    return real_timerfd_settime(fd, flags, &real, old);
}
