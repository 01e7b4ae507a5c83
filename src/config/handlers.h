/* The [command NAME] sections, taken together. */
#ifndef TARRY_CONFIG_HANDLERS_H
#define TARRY_CONFIG_HANDLERS_H

#include "config/config.h"

/* Checks them against each other and against [commands], and numbers their groups. */
bool handlers_settle(struct config *config, struct error *error);
/* The section for a `type` property, which may be empty. NULL if there is none. */
const struct handler *handlers_find(const struct command_settings *settings, struct span type);
bool handler_allows(const struct handler *handler, struct span sender);
int64_t handler_most_attempts(const struct handler *handler);
/* The pause after attempt number `attempt`. */
int64_t handler_pause_ms(const struct handler *handler, int64_t attempt);

#endif
