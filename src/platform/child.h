/* What a child of the agent does between its fork and its program. */
#ifndef TARRY_PLATFORM_CHILD_H
#define TARRY_PLATFORM_CHILD_H

#include "platform/process.h"

/* The child's ends of what connects it to the agent. Each is -1 until it is open. */
struct child_ends {
    int gate;
    int input;
    int output;
    int data;
};

/* Sets the child up, and writes an int to the gate: 0, or the errno of a failure. It then runs the
 * program if a byte comes through the gate, and exits if the gate is closed. */
_Noreturn void child_run_program(const struct program *program, const struct child_ends *ends);
/* Discards what comes through the pipe, and exits when its last writer has closed it. */
_Noreturn void child_discard(int pipe_fd);
/* Answers the requests of platform/file_reader.h that come through the socket. */
_Noreturn void child_become_reader(int socket_fd);

#endif
