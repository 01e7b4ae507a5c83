#include "platform/process.h"

#include "platform/disk.h"
#include "platform/file.h"
#include "platform/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    CANNOT_RUN = 127,
};

/* `parent` is 0 for a child that may outlive it. */
static _Noreturn void become(char *const arguments[], char *const environment[], int input,
                             int output, pid_t parent)
{
    bool is_ready =
        parent ? setpgid(0, 0) == 0 && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent
               : setsid() >= 0;
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (is_ready && dup2(input, STDIN_FILENO) >= 0 && dup2(output, STDOUT_FILENO) >= 0 &&
        dup2(output, STDERR_FILENO) >= 0)
        execvpe(arguments[0], arguments, environment);
    const char *const complaint[] = {"cannot start ", arguments[0], ": ", strerror(errno)};
    for (size_t i = 0; i < COUNT_OF(complaint); i++)
        file_write_all(output, span_of(complaint[i]));
    _exit(CANNOT_RUN);
}

static bool open_output(int ends[2], bool is_wanted)
{
    if (is_wanted)
        return pipe2(ends, O_CLOEXEC) == 0 && fcntl(ends[0], F_SETFL, O_NONBLOCK) == 0;
    ends[1] = open("/dev/null", O_WRONLY | O_CLOEXEC);
    return ends[1] >= 0;
}

pid_t process_start(char *const arguments[], char *const environment[], struct span input,
                    int *output)
{
    int ends[2] = {-1, -1};
    int file = memfd_create("tarry-input", MFD_CLOEXEC);
    pid_t parent = output ? getpid() : 0;
    pid_t process =
        file >= 0 && disk_write(file, 0, &input, 1) && open_output(ends, output) ? fork() : -1;
    if (process == 0)
        become(arguments, environment, file, ends[1], parent);
    file_close(&file);
    file_close(&ends[1]);
    if (process < 0) {
        file_close(&ends[0]);
    } else if (output) {
        /* Here too, so that the group exists before it can be signalled. */
        setpgid(process, process);
        *output = ends[0];
    }
    return process;
}

const char *process_search_path(void)
{
    const char *path = getenv("PATH");
    return path ? path : "/usr/local/bin:/usr/bin:/bin";
}

bool process_may_start(const char *program)
{
    if (strchr(program, '/'))
        return access(program, X_OK) == 0;
    bool is_found = false;
    for (struct span rest = span_of(process_search_path()); rest.size && !is_found;) {
        struct span folder = span_cut(&rest, ':');
        struct buffer path = {0};
        buffer_printf(&path, "%.*s%s%s", SPAN_ARGS(folder), folder.size ? "/" : "", program);
        is_found = !path.failed && access(path.data, X_OK) == 0;
        buffer_free(&path);
    }
    return is_found;
}

pid_t process_reap(int *status)
{
    int raw;
    pid_t process = waitpid(-1, &raw, WNOHANG);
    if (process <= 0)
        return 0;
    *status = WIFEXITED(raw) ? WEXITSTATUS(raw) : 128 + WTERMSIG(raw);
    return process;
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
