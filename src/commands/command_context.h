/* The settings and services that every part of commands/ is handed. */
#ifndef TARRY_COMMANDS_COMMAND_CONTEXT_H
#define TARRY_COMMANDS_COMMAND_CONTEXT_H

#include "commands/built_in.h"
#include "commands/groups.h"
#include "config/config.h"
#include "inbox/inbox.h"
#include "runtime/locks.h"
#include "state/timekeeper.h"

struct command_context {
    const struct command_settings *settings;
    struct schedule *const *schedules; /* the head of their list, which a reload replaces */
    const struct timekeeper *timekeeper;
    struct inbox *inbox;
    struct counters *counters;
    struct locks *locks;
    struct groups *groups;
    const struct built_in_callbacks *built_in; /* needed only if there are such handlers */
};

#endif
