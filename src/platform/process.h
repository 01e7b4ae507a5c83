/* Starts and reaps child processes. Each child has no terminal, and leads a process group of its
 * own, so one signal reaches everything that it has started. A call that fails sets errno.
 *
 * A start has two steps. process_prepare() does all that can fail for want of processes, memory or
 * descriptors, and leaves the child waiting. The caller can then record that the program starts,
 * before process_release() lets it. */
#ifndef TARRY_PLATFORM_PROCESS_H
#define TARRY_PLATFORM_PROCESS_H

#include "base/span.h"

#include <sys/types.h>

enum {
    PROCESS_CANNOT_RUN = 127,
};

enum process_mode {
    /* Standard output and standard error share one pipe. The child dies with the agent. */
    PROCESS_WITH_OUTPUT,
    /* The same, except that standard output has a pipe of its own. */
    PROCESS_WITH_DATA,
    /* It has a session of its own, its output is discarded, and it outlives the agent. */
    PROCESS_DETACHED,
};

struct program {
    char *const *arguments;
    enum process_mode mode;
    struct span environment; /* the additions for environment_for_child() */
    struct span input;       /* its standard input, which it may read at any pace, or never */
};

/* A descriptor is -1 if the mode has no use for it. */
struct process {
    pid_t id;
    int gate_fd;   /* the child waits for a byte from here */
    int output_fd; /* standard error, and standard output unless that is data */
    int data_fd;
};

/* Makes a child that is ready to run the program. It has its own copy of all that `program` points
 * to. Follow a success with process_release() or process_abandon(). */
bool process_prepare(struct process *process, const struct program *program);
/* Lets the program run. It inherits none of the agent's descriptors or signal settings. If it
 * cannot be run, the child says why on its standard error, and exits with PROCESS_CANNOT_RUN. The
 * two pipes are now the caller's to close. */
void process_release(struct process *process);
/* Makes the child exit without running anything. */
void process_abandon(struct process *process);

/* Closes a pipe that something still writes to, such as a daemon that a script has started. The
 * writer would die of SIGPIPE, so a process is left to read the pipe for as long as it is used. */
void process_leave_reader(int *pipe_fd);

bool process_may_start(const char *program);
/* Returns a child that has ended, or 0. `status` is its exit code, or 128 plus its signal. */
pid_t process_reap(int *status);
/* The same for one child. Returns whether it has ended. */
bool process_reap_one(pid_t process, int *status);
void process_signal_group(pid_t process, int signal_number);
/* Keeps descriptors that this process inherited from reaching its children. */
void process_hide_inherited(void);

#endif
