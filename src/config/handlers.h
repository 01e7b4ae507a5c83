/* Finds and checks handlers. A handler is a [command NAME] section, which says what to run for
 * commands of that type. */
#ifndef TARRY_CONFIG_HANDLERS_H
#define TARRY_CONFIG_HANDLERS_H

#include "config/config.h"

/* Checks the handlers against each other and against [commands], and numbers their groups. With
 * managed_by, it adds the built-in handlers of pushes and signing requests. */
bool handlers_settle(struct config *config, struct error *error);
/* Returns the handler for a command's `type` property, or NULL. An empty type means "default". */
const struct handler *handlers_find(const struct command_settings *settings, struct span type);
bool handler_allows(const struct handler *handler, struct span sender);
int64_t handler_most_attempts(const struct handler *handler);
/* Returns the pause after an attempt has failed. The first attempt has the number 1. `chance` is
 * a random number, which decides how much of the jitter is taken off. */
int64_t handler_pause_ms(const struct handler *handler, int64_t attempt, uint16_t chance);

#endif
