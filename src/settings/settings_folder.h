/* The folder in which the agent keeps what has been pushed, and its last good configuration. It is
 * inside the state folder, and only the agent's user may enter it. */
#ifndef TARRY_SETTINGS_SETTINGS_FOLDER_H
#define TARRY_SETTINGS_SETTINGS_FOLDER_H

#include "config/config.h"

/* Returns -1, with errno set, if it cannot. */
int settings_folder_open(struct config *config);
/* Creates it if that is needed. Returns -1, with errno set, if it cannot. */
int settings_folder_make(int state_folder);
/* Returns the path of a file in it, which lasts until config_free(). */
const char *settings_folder_path(struct config *config, const char *name);

#endif
