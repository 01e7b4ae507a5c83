/* Decides whether a delivery may run. Only what the configuration names can. */
#ifndef TARRY_COMMANDS_ADMISSION_H
#define TARRY_COMMANDS_ADMISSION_H

#include "config/config.h"
#include "link/delivery.h"

/* The section for a `type` property, which may be empty. NULL if there is none. */
const struct handler *admission_find_handler(const struct config *config, struct span type);
/* Why it must not run, or NULL. */
const char *admission_refusal(const struct config *config, const struct delivery *delivery);

#endif
