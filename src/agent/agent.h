/* The agent: one loop that owns all state, and sleeps until something is due. */
#ifndef TARRY_AGENT_AGENT_H
#define TARRY_AGENT_AGENT_H

#include "base/error.h"

/* Runs until SIGTERM or SIGINT. It fails only while starting. */
bool agent_run(const char *config_path, struct error *error);

#endif
