/* Starts and reaps child processes. Each child leads a process group of its own, so one signal
 * reaches everything that it has started. A call that fails sets errno. */
#ifndef TARRY_PLATFORM_PROCESS_H
#define TARRY_PLATFORM_PROCESS_H

#include "base/span.h"

#include <sys/types.h>

enum {
    PROCESS_CANNOT_RUN = 127,
};

struct program {
    char *const *arguments; /* NULL for a process that only copies `file` to its output */
    const char *file;
    struct span environment; /* up to 4 of "NAME=VALUE", each with a NUL. PATH is added */
    struct span input;       /* its standard input, which it may read at any pace, or never */
};

/* Starts a program, and returns its process id or -1. No shell is involved, and the program
 * inherits none of the agent's descriptors or signal settings. If it cannot be run, the child says
 * why on its standard error, and exits with PROCESS_CANNOT_RUN.
 *
 * `*output` receives a pipe that carries standard error and standard output. If `data` is given,
 * standard output goes to a second pipe, `*data`, instead. The caller closes both, even after a
 * failure.
 *
 * The child dies with the agent. If `output` is NULL, it is detached instead: it gets a session of
 * its own, its output is discarded, and it outlives the agent. */
pid_t process_start(const struct program *program, int *output, int *data);

bool process_may_start(const char *program);
/* Returns a child that has ended, or 0. `status` is its exit code, or 128 plus its signal. */
pid_t process_reap(int *status);
void process_signal_group(pid_t process, int signal_number);
/* Keeps descriptors that this process inherited from reaching its children. */
void process_hide_inherited(void);

#endif
