#include "platform/child.h"

#include "platform/environment.h"
#include "platform/executable.h"
#include "platform/file.h"
#include "platform/reader_process.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <unistd.h>

static void reset_signals(void)
{
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

/* Not a session of its own: the leader of one takes the first serial port that it opens as its
 * terminal, and hangs that port up when it exits. */
static bool enter_own_group(void)
{
    /* A program that asks for a password then fails at once, and does not wait for the timeout. */
    int terminal = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (terminal >= 0)
        ioctl(terminal, TIOCNOTTY);
    file_close(&terminal);
    /* If the agent has died before this, the gate is closed. */
    return setpgid(0, 0) == 0 && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0;
}

static bool leave_agent(enum process_mode mode, const struct child_ends *ends)
{
    bool has_left = mode == PROCESS_DETACHED ? setsid() >= 0 : enter_own_group();
    if (!has_left)
        return false;
    reset_signals();
    return dup2(ends->input, STDIN_FILENO) >= 0 &&
           dup2(ends->data >= 0 ? ends->data : ends->output, STDOUT_FILENO) >= 0 &&
           dup2(ends->output, STDERR_FILENO) >= 0;
}

/* Copies to standard output, and exits. It returns only if `fd` cannot be read. */
static void copy_out(int fd)
{
    for (;;) {
        char chunk[4096];
        ssize_t got = read(fd, chunk, sizeof chunk);
        if (got < 0)
            return;
        if (got == 0)
            _exit(0);
        file_write_all(STDOUT_FILENO, (struct span){chunk, (size_t)got});
    }
}

static _Noreturn void exit_unable(const char *name, const char *cause)
{
    const char *const complaint[] = {"cannot start ", name, ": ", cause};
    for (size_t i = 0; i < COUNT_OF(complaint); i++)
        file_write_all(STDERR_FILENO, span_of(complaint[i]));
    _exit(PROCESS_CANNOT_RUN);
}

/* Returns 0, or the errno of a failure. */
static int set_up(const struct program *program, const struct child_ends *ends, char ***environment)
{
    if (!leave_agent(program->mode, ends))
        return errno;
    *environment = environment_for_child(program->environment);
    return *environment ? 0 : ENOMEM;
}

_Noreturn void child_run_program(const struct program *program, const struct child_ends *ends)
{
    char **environment = NULL;
    int failure = set_up(program, ends, &environment);
    file_write_all(ends->gate, (struct span){(const char *)&failure, sizeof failure});
    char go;
    if (failure || read(ends->gate, &go, sizeof go) != sizeof go)
        _exit(PROCESS_CANNOT_RUN);

    exit_unable(program->arguments[0], executable_run(program->arguments, environment));
}

_Noreturn void child_discard(int pipe_fd)
{
    file_close_others(STDERR_FILENO + 1, pipe_fd);
    const struct child_ends ends = {
        .input = pipe_fd,
        .output = open("/dev/null", O_WRONLY | O_CLOEXEC),
        .data = -1,
    };
    /* The agent read it without blocking. */
    if (!leave_agent(PROCESS_DETACHED, &ends) || fcntl(STDIN_FILENO, F_SETFL, 0) != 0)
        _exit(PROCESS_CANNOT_RUN);
    /* This may last for months. cat holds none of the agent's memory, nor its program's file. */
    char *const arguments[] = {"cat", NULL};
    char *const environment[] = {NULL};
    executable_run(arguments, environment);
    copy_out(STDIN_FILENO);
    _exit(PROCESS_CANNOT_RUN);
}

_Noreturn void child_become_reader(int socket_fd)
{
    file_close_others(STDERR_FILENO + 1, socket_fd);
    const struct child_ends ends = {
        .input = socket_fd,
        .output = open("/dev/null", O_WRONLY | O_CLOEXEC),
        .data = -1,
    };
    if (!leave_agent(PROCESS_WITH_OUTPUT, &ends))
        _exit(PROCESS_CANNOT_RUN);
    /* A fork would hold on to the agent's memory as it is now, and a fresh start holds none. */
    char *const arguments[] = {READER_PROCESS_NAME, "run", NULL};
    char *const environment[] = {READER_PROCESS_VARIABLE "=1", NULL};
    execve("/proc/self/exe", arguments, environment);
    file_close_others(STDERR_FILENO + 1, -1);
    reader_process_run();
}
