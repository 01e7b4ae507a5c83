/* Child processes, each the leader of its own group. Failures set errno. */
#ifndef TARRY_PLATFORM_PROCESS_H
#define TARRY_PLATFORM_PROCESS_H

#include <stdbool.h>
#include <sys/types.h>

/* A nameless file in RAM to hold a child's input, which it may read at any pace, or never. */
int process_make_input(void);

/* Starts a program with no shell, with `input` from its beginning as standard input, and with
 * nothing else of the agent's. `*output` gets a pipe with its standard output and error. */
pid_t process_start(char *const arguments[], char *const environment[], int input, int *output);
/* Tells whether it has ended. `status` is its exit code, or 128 plus the signal that ended it. */
bool process_has_ended(pid_t process, int *status);
void process_signal_group(pid_t process, int signal_number);

/* Keeps descriptors that this process inherited from reaching its children. */
void process_hide_inherited(void);

#endif
