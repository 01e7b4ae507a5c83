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

static const char *search_path(void)
{
    const char *path = getenv("PATH");
    return path ? path : "/usr/local/bin:/usr/bin:/bin";
}

static void execute(const struct program *program)
{
    struct buffer path = {0};
    buffer_printf(&path, "PATH=%s", search_path());
    char *environment[6] = {path.data};
    struct span rest = program->environment;
    for (size_t i = 1; rest.size && i + 1 < COUNT_OF(environment); i++)
        environment[i] = (char *)span_cut(&rest, '\0').data;
    execvpe(program->arguments[0], program->arguments, environment);
}

static void copy_out(const char *path)
{
    file_close_others(STDERR_FILENO + 1, -1);
    char chunk[4096];
    ssize_t got = -1;
    for (int fd = file_open(path); fd >= 0 && (got = read(fd, chunk, sizeof chunk)) > 0;)
        file_write_all(STDOUT_FILENO, (struct span){chunk, (size_t)got});
    if (!got)
        _exit(0);
}

/* `parent` is 0 for a child that may outlive it. */
static _Noreturn void become(const struct program *program, const int streams[3], pid_t parent)
{
    bool is_ready =
        parent ? setpgid(0, 0) == 0 && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent
               : setsid() >= 0;
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        is_ready &= dup2(streams[fd], fd) >= 0;

    if (is_ready && program->arguments)
        execute(program);
    else if (is_ready)
        copy_out(program->file);
    const char *const complaint[] = {program->arguments ? "cannot start " : "cannot read ",
                                     program->arguments ? program->arguments[0] : program->file,
                                     ": ", strerror(errno)};
    for (size_t i = 0; i < COUNT_OF(complaint); i++)
        file_write_all(STDERR_FILENO, span_of(complaint[i]));
    _exit(PROCESS_CANNOT_RUN);
}

static bool open_pipe(int *reading_end, int *writing_end)
{
    int ends[2] = {-1, -1};
    bool opened = pipe2(ends, O_CLOEXEC) == 0 && fcntl(ends[0], F_SETFL, O_NONBLOCK) == 0;
    *reading_end = ends[0];
    *writing_end = ends[1];
    return opened;
}

pid_t process_start(const struct program *program, int *output, int *data)
{
    int input = memfd_create("tarry-input", MFD_CLOEXEC);
    int output_end = output ? -1 : open("/dev/null", O_WRONLY | O_CLOEXEC);
    int data_end = -1;
    pid_t parent = output ? getpid() : 0;
    bool is_ready = input >= 0 && disk_write(input, 0, &program->input, 1) &&
                    (output ? open_pipe(output, &output_end) : output_end >= 0) &&
                    (!data || open_pipe(data, &data_end));
    pid_t process = is_ready ? fork() : -1;
    if (process == 0)
        become(program, (int[]){input, data ? data_end : output_end, output_end}, parent);

    file_close(&input);
    file_close(&output_end);
    file_close(&data_end);
    /* Here too, so that the group exists before it can be signalled. */
    if (process > 0 && output)
        setpgid(process, process);
    return process;
}

bool process_may_start(const char *program)
{
    if (strchr(program, '/'))
        return access(program, X_OK) == 0;
    bool is_found = false;
    for (struct span rest = span_of(search_path()); rest.size && !is_found;) {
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
