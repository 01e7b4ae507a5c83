#include "platform/process.h"

#include "platform/disk.h"
#include "platform/file.h"
#include "platform/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

int process_make_input(void)
{
    return memfd_create("tarry-input", MFD_CLOEXEC);
}

pid_t process_start(char *const arguments[], char *const environment[], int input, int *output)
{
    int ends[2];
    if (lseek(input, 0, SEEK_SET) != 0 || pipe2(ends, O_CLOEXEC) != 0)
        return -1;
    fcntl(ends[0], F_SETFL, O_NONBLOCK);

    sigset_t signals;
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK |
                                              POSIX_SPAWN_SETSIGDEF);
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes, &signals);

    pid_t process = -1;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    const int standard[] = {input, ends[1], ends[1]};
    int failure = 0;
    for (int fd = 0; fd < 3 && !failure; fd++)
        failure = posix_spawn_file_actions_adddup2(&actions, standard[fd], fd);
    if (!failure)
        failure =
            posix_spawnp(&process, arguments[0], &actions, &attributes, arguments, environment);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);

    file_close(&ends[1]);
    if (failure)
        file_close(&ends[0]);
    *output = ends[0];
    errno = failure;
    return failure ? -1 : process;
}

bool process_has_ended(pid_t process, int *status)
{
    int raw;
    if (waitpid(process, &raw, WNOHANG) != process)
        return false;
    *status = WIFEXITED(raw) ? WEXITSTATUS(raw) : 128 + WTERMSIG(raw);
    return true;
}

void process_signal_group(pid_t process, int signal_number)
{
    kill(-process, signal_number);
}

static void hide(void *context, const char *name)
{
    (void)context;
    int64_t fd;
    if (span_to_number(span_of(name), &fd) && fd > STDERR_FILENO)
        fcntl((int)fd, F_SETFD, FD_CLOEXEC);
}

void process_hide_inherited(void)
{
    int folder = folder_open("/proc/self/fd");
    disk_list(folder, hide, NULL);
    disk_close(&folder);
}
