/* Child processes, each the leader of its own group. Failures set errno. */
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
    struct span environment; /* "NAME=VALUE" and a NUL, for each of at most 4. PATH is added */
    struct span input;       /* it may read this at any pace, or never */
};

/* Starts a program with no shell, and with nothing of the agent's. `*output` gets a pipe with its
 * standard error, and with its standard output too unless `*data` is to get that. It dies with the
 * agent. With `output` NULL it has a session of its own instead, and outlives the agent.
 * One that cannot be run says why on its output, and exits 127.
 * The caller closes the pipes, even after a failure. */
pid_t process_start(const struct program *program, int *output, int *data);

bool process_may_start(const char *program);
/* Returns a child that has ended, or 0. `status` is its exit code, or 128 plus its signal. */
pid_t process_reap(int *status);
void process_signal_group(pid_t process, int signal_number);
/* Keeps descriptors that this process inherited from reaching its children. */
void process_hide_inherited(void);

#endif
