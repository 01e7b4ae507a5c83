/* How the runner hands over a command that the agent carries out itself, such as a push. Only one
 * is under way at a time, and it takes no handler's place. */
#ifndef TARRY_COMMANDS_BUILT_IN_H
#define TARRY_COMMANDS_BUILT_IN_H

#include "inbox/command.h"

struct built_in_result {
    enum outcome outcome;
    const char *reason; /* or NULL */
    struct span output;
};

struct built_in_callbacks {
    void *owner;
    /* The command lasts for the call. If the agent ends before the inbox has the result, the same
     * command is started again, with a higher `attempts`. */
    void (*start)(void *owner, const struct command *command);
    /* Returns NULL until the command is over. The result lasts until the next start. */
    const struct built_in_result *(*result)(void *owner);
};

#endif
