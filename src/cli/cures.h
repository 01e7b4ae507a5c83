/* The steps of `tarry check`, and what to do when one fails. */
#ifndef TARRY_CLI_CURES_H
#define TARRY_CLI_CURES_H

#include "base/error.h"

enum step {
    STEP_CONFIGURATION,
    STEP_SPOOL,
    STEP_AGENT,
    STEP_CLOCK,
    /* In the order of `enum link_stage`. */
    STEP_DNS,
    STEP_TCP,
    STEP_PROXY,
    STEP_TLS,
    STEP_LOGIN,
    STEP_TOPOLOGY,
    STEP_ROUND_TRIP,
};

const char *step_name(enum step step);
const char *step_cure(enum step step, const struct error *error);

#endif
