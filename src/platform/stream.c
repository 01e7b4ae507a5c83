#include "platform/stream.h"

#include "platform/poller.h"

#include <errno.h>
#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

enum {
    LONGEST_WRITE_US = 10000,
};

static void do_nothing(int signal_number)
{
    (void)signal_number;
}

/* With no SA_RESTART, the signal ends a write that is waiting. */
static void let_timer_interrupt(void)
{
    const struct sigaction action = {.sa_handler = do_nothing};
    sigaction(SIGALRM, &action, NULL);
    sigset_t timer_signal;
    sigemptyset(&timer_signal);
    sigaddset(&timer_signal, SIGALRM);
    sigprocmask(SIG_UNBLOCK, &timer_signal, NULL);
}

/* The timer repeats, in case it first rings before the write has begun. 0 stops it. */
static void set_timer(int interval_us)
{
    const struct timeval interval = {.tv_usec = interval_us};
    const struct itimerval timer = {.it_interval = interval, .it_value = interval};
    setitimer(ITIMER_REAL, &timer, NULL);
}

ssize_t stream_write_promptly(int fd, struct span bytes)
{
    if (!poller_await(fd, POLLOUT, 0))
        return 0;
    /* The write can still wait: the room may be too small, or another writer may take it. */
    let_timer_interrupt();
    set_timer(LONGEST_WRITE_US);
    ssize_t written = write(fd, bytes.data, bytes.size);
    bool must_wait = written < 0 && (errno == EINTR || errno == EAGAIN);
    set_timer(0);
    return must_wait ? 0 : written;
}
