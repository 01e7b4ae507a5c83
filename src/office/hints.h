/* The steps of `tarry check`, and what to do when one fails. */
#ifndef TARRY_OFFICE_HINTS_H
#define TARRY_OFFICE_HINTS_H

#include "base/error.h"

enum step {
    STEP_CONFIGURATION,
    STEP_SPOOL,
    STEP_AGENT,
    STEP_CLOCK,
    /* In the order of `enum connect_stage`. */
    STEP_DNS,
    STEP_TCP,
    STEP_PROXY,
    STEP_TLS,
    STEP_LOGIN,
    STEP_TOPOLOGY,
    STEP_ROUND_TRIP,
};

const char *step_name(enum step step);
const char *step_hint(enum step step, const struct error *error);

#endif
