/* Child processes, each the leader of its own group. Failures set errno. */
#ifndef TARRY_PLATFORM_PROCESS_H
#define TARRY_PLATFORM_PROCESS_H

#include "base/span.h"

#include <sys/types.h>

/* Starts a program with no shell, and with nothing of the agent's. It may read `input` at any pace,
 * or never. `*output` gets a pipe with its standard output and error, and it dies with the agent.
 * With `output` NULL it has a session of its own instead, and outlives the agent.
 * One that cannot be run says why on its output, and exits 127. */
pid_t process_start(char *const arguments[], char *const environment[], struct span input,
                    int *output);
/* Where a name with no slash is looked up. */
const char *process_search_path(void);
bool process_may_start(const char *program);
/* Returns a child that has ended, or 0. `status` is its exit code, or 128 plus its signal. */
pid_t process_reap(int *status);
void process_signal_group(pid_t process, int signal_number);
/* Keeps descriptors that this process inherited from reaching its children. */
void process_hide_inherited(void);

#endif
