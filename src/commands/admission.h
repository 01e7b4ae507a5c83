/* Decides whether a delivery may be taken. Only what the configuration names can run. */
#ifndef TARRY_COMMANDS_ADMISSION_H
#define TARRY_COMMANDS_ADMISSION_H

#include "config/config.h"
#include "link/delivery.h"

/* Why it must be refused, or NULL. */
const char *admission_refusal(const struct config *config, const struct delivery *delivery);
/* The same for the sender of a command of that type, or of its cancel. */
const char *admission_bar(const struct config *config, struct span type, struct span sender);
/* Whether a header can be a time in milliseconds since 1970. */
bool admission_is_a_time(int64_t time_ms);

#endif
