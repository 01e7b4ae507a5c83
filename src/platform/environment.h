/* The environment of a handler or a sensor. It has what a script from cron can rely on. The agent's
 * own environment may hold secrets, so only variables that are known to be harmless are passed
 * on. */
#ifndef TARRY_PLATFORM_ENVIRONMENT_H
#define TARRY_PLATFORM_ENVIRONMENT_H

#include "base/span.h"

/* Tells later children where this agent's configuration and socket are, so that `tarry send` and
 * the C library find it from any folder. Returns false, with errno set, if it cannot. */
bool environment_name_agent(const char *config_path, const char *socket_path);

/* Returns the folders in which programs are looked for. */
const char *environment_search_path(void);

/* Returns a list for execve(), or NULL if memory runs out. It is never freed, so only a child calls
 * this. `additions` is any number of "NAME=VALUE", each with a NUL. */
char **environment_for_child(struct span additions);

#endif
