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

/* Copies a file to standard output, and exits. It returns only if the file cannot be read. */
static void copy_out(const char *path)
{
    file_close_others(STDERR_FILENO + 1, -1);
    int fd = file_open(path);
    if (fd < 0)
        return;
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

/* Makes the child the leader of its own group. It dies with `parent`, unless that is 0. */
static bool enter_own_group(pid_t parent)
{
    if (!parent)
        return setsid() >= 0;
    if (setpgid(0, 0) != 0)
        return false;
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0)
        return false;
    /* The parent may have died before the request took effect. */
    return getppid() == parent;
}

static void reset_signals(void)
{
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

static _Noreturn void exit_unable_to_run(const struct program *program)
{
    const char *const complaint[] = {program->arguments ? "cannot start " : "cannot read ",
                                     program->arguments ? program->arguments[0] : program->file,
                                     ": ", strerror(errno)};
    for (size_t i = 0; i < COUNT_OF(complaint); i++)
        file_write_all(STDERR_FILENO, span_of(complaint[i]));
    _exit(PROCESS_CANNOT_RUN);
}

static _Noreturn void run_child(const struct program *program, const int streams[3], pid_t parent)
{
    /* Even after a failure the streams are set up, so that the complaint reaches the agent. */
    bool is_ready = enter_own_group(parent);
    reset_signals();
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (dup2(streams[fd], fd) < 0)
            is_ready = false;
    if (!is_ready)
        exit_unable_to_run(program);

    if (program->arguments)
        execute(program);
    else
        copy_out(program->file);
    exit_unable_to_run(program);
}

static bool open_pipe(int *reading_end, int *writing_end)
{
    int ends[2] = {-1, -1};
    int result = pipe2(ends, O_CLOEXEC);
    *reading_end = ends[0];
    *writing_end = ends[1];
    if (result != 0)
        return false;
    return fcntl(*reading_end, F_SETFL, O_NONBLOCK) == 0;
}

/* The child's ends of its streams. Each is -1 until it is open. */
struct child_ends {
    int input;
    int output;
    int data;
};

static bool open_streams(struct span input, struct child_ends *ends, int *output, int *data)
{
    ends->input = memfd_create("tarry-input", MFD_CLOEXEC);
    if (ends->input < 0)
        return false;
    if (!disk_write(ends->input, 0, &input, 1))
        return false;
    if (output) {
        if (!open_pipe(output, &ends->output))
            return false;
    } else {
        ends->output = open("/dev/null", O_WRONLY | O_CLOEXEC);
        if (ends->output < 0)
            return false;
    }
    if (data)
        return open_pipe(data, &ends->data);
    return true;
}

pid_t process_start(const struct program *program, int *output, int *data)
{
    struct child_ends ends = {.input = -1, .output = -1, .data = -1};
    pid_t parent = output ? getpid() : 0;
    pid_t process = -1;
    if (open_streams(program->input, &ends, output, data))
        process = fork();
    if (process == 0) {
        const int streams[] = {
            [STDIN_FILENO] = ends.input,
            [STDOUT_FILENO] = data ? ends.data : ends.output,
            [STDERR_FILENO] = ends.output,
        };
        run_child(program, streams, parent);
    }

    file_close(&ends.input);
    file_close(&ends.output);
    file_close(&ends.data);
    /* The parent sets the group too, so that it exists before anything signals it. */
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
