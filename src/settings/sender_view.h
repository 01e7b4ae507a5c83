/* The configuration as `send`, `status`, `list` and `cancel` see it. They may not enter the
 * settings folder, so the agent leaves them a record of the settings that they need. */
#ifndef TARRY_SETTINGS_SENDER_VIEW_H
#define TARRY_SETTINGS_SENDER_VIEW_H

#include "config/config.h"

/* `overrides_file` says that the agent does not run on its configuration's file alone. */
bool sender_view_save(int state_folder, const struct config *config, bool overrides_file,
                      struct error *error);
/* Loads the configuration with the agent's record over it. If the file is broken, and the agent has
 * run with it before, it only warns. Call config_free() whatever the result. */
bool sender_view_load(struct config *config, const char *path, struct error *error);
/* The same, but it prefers the record, since the agent may not have seen the file as it is now. */
bool sender_view_load_running(struct config *config, const char *path, struct error *error);
/* Whether the agent of this state folder runs with this configuration's file. Another file, such as
 * an administrator's, may have the same state folder by default. */
bool sender_view_is_agents_file(const struct config *config);

#endif
