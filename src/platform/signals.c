#include "platform/signals.h"

#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

int signals_open(void)
{
    /* A log reader that has gone, or a file size limit, must fail a write and no more. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    /* Inherited as ignored, it would throw away the handlers' exit statuses. */
    signal(SIGCHLD, SIG_DFL);

    sigset_t watched;
    sigemptyset(&watched);
    sigaddset(&watched, SIGTERM);
    sigaddset(&watched, SIGINT);
    sigaddset(&watched, SIGHUP);
    sigaddset(&watched, SIGCHLD);
    sigprocmask(SIG_BLOCK, &watched, NULL);
    return signalfd(-1, &watched, SFD_NONBLOCK | SFD_CLOEXEC);
}

int signals_next(int fd)
{
    struct signalfd_siginfo received;
    return read(fd, &received, sizeof received) > 0 ? (int)received.ssi_signo : 0;
}

void signals_end_program(bool at_once)
{
    sigset_t stopping;
    sigemptyset(&stopping);
    sigaddset(&stopping, SIGTERM);
    sigaddset(&stopping, SIGINT);
    sigprocmask(at_once ? SIG_UNBLOCK : SIG_BLOCK, &stopping, NULL);
}
