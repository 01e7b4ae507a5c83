#include "platform/process.h"

#include "platform/child.h"
#include "platform/disk.h"
#include "platform/executable.h"
#include "platform/file.h"
#include "platform/folder.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* Output goes to a pipe, since a script cannot open a socket again as /dev/stderr, and would empty
 * a file by doing so. */
static bool open_pipe(int *reading_end, int *writing_end)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return false;
    *reading_end = ends[0];
    *writing_end = ends[1];
    return fcntl(*reading_end, F_SETFL, O_NONBLOCK) == 0;
}

static bool open_gate(int *agent_end, int *child_end)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    *agent_end = ends[0];
    *child_end = ends[1];
    return true;
}

static bool open_streams(struct process *process, const struct program *program,
                         struct child_ends *ends)
{
    ends->input = memfd_create("tarry-input", MFD_CLOEXEC);
    if (ends->input < 0 || !disk_write(ends->input, 0, &program->input, 1))
        return false;
    if (program->mode == PROCESS_DETACHED) {
        ends->output = open("/dev/null", O_WRONLY | O_CLOEXEC);
        return ends->output >= 0;
    }
    if (program->mode == PROCESS_WITH_DATA && !open_pipe(&process->data_fd, &ends->data))
        return false;
    return open_pipe(&process->output_fd, &ends->output);
}

/* The child takes only a few system calls to answer. After that, its group can be signalled. */
static bool await_readiness(int gate_fd)
{
    int failure;
    if (read(gate_fd, &failure, sizeof failure) != sizeof failure)
        failure = ESRCH;
    errno = failure;
    return failure == 0;
}

bool process_prepare(struct process *process, const struct program *program)
{
    struct child_ends ends = {.gate = -1, .input = -1, .output = -1, .data = -1};
    *process = (struct process){.id = -1, .gate_fd = -1, .output_fd = -1, .data_fd = -1};
    if (open_streams(process, program, &ends) && open_gate(&process->gate_fd, &ends.gate))
        process->id = fork();
    if (process->id == 0) {
        file_close(&process->gate_fd);
        child_run_program(program, &ends);
    }

    file_close(&ends.gate);
    file_close(&ends.input);
    file_close(&ends.output);
    file_close(&ends.data);
    if (process->id > 0 && await_readiness(process->gate_fd))
        return true;
    process_abandon(process);
    return false;
}

void process_release(struct process *process)
{
    /* If this fails, the child has been killed, and is reaped like any other. */
    send(process->gate_fd, "", 1, MSG_NOSIGNAL);
    file_close(&process->gate_fd);
}

void process_abandon(struct process *process)
{
    file_close(&process->gate_fd);
    file_close(&process->output_fd);
    file_close(&process->data_fd);
}

void process_leave_reader(int *pipe_fd)
{
    if (*pipe_fd >= 0 && fork() == 0)
        child_discard(*pipe_fd);
    file_close(pipe_fd);
}

bool process_may_start(const char *program)
{
    return executable_obstacle(program) == NULL;
}

static pid_t reap(pid_t wanted, int *status)
{
    int raw;
    pid_t process = waitpid(wanted, &raw, WNOHANG);
    if (process <= 0)
        return 0;
    *status = WIFEXITED(raw) ? WEXITSTATUS(raw) : 128 + WTERMSIG(raw);
    return process;
}

pid_t process_reap(int *status)
{
    return reap(-1, status);
}

bool process_reap_one(pid_t process, int *status)
{
    return reap(process, status) != 0;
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
