/* The steps of `tarry check`, and the hint that it gives when one fails. */
#ifndef TARRY_OFFICE_HINTS_H
#define TARRY_OFFICE_HINTS_H

#include "base/error.h"

enum step {
    STEP_CONFIGURATION,
    STEP_SPOOL,
    STEP_AGENT,
    STEP_CLOCK,
    STEP_DNS,
    STEP_TCP,
    STEP_PROXY,
    STEP_TLS,
    STEP_LOGIN,
    STEP_CERTIFICATES,
    STEP_TOPOLOGY,
    STEP_COMMAND_QUEUE,
    STEP_ROUND_TRIP,
    STEP_KEYS,
    STEP_COMMANDS,
    STEP_HISTORY,
    STEP_COUNT,
};

const char *step_name(enum step step);
/* Returns the error's own hint, or else one for its kind, or else one for the step. */
const char *step_hint(enum step step, const struct error *error);

#endif
