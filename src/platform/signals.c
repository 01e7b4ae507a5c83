#include "platform/signals.h"

#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

int signals_open(void)
{
    /* A closed pipe or a limit on file size must only fail the write, and not end the agent. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    /* If SIGCHLD stayed ignored, the kernel would throw away the handlers' exit statuses. */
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
    if (read(fd, &received, sizeof received) <= 0)
        return 0;
    return (int)received.ssi_signo;
}

void signals_end_program(bool at_once)
{
    sigset_t stopping;
    sigemptyset(&stopping);
    sigaddset(&stopping, SIGTERM);
    sigaddset(&stopping, SIGINT);
    sigprocmask(at_once ? SIG_UNBLOCK : SIG_BLOCK, &stopping, NULL);
}
