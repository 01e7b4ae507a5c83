/* Finds a configuration to start the agent with. If the files are broken, it takes the last that
 * worked, because a device that nobody can visit is better off with that than with none. */
#ifndef TARRY_SETTINGS_STARTUP_H
#define TARRY_SETTINGS_STARTUP_H

#include "settings/loader.h"

/* How it differs from what the files say. */
struct fallback {
    struct error cause; /* its kind is ERROR_NONE if it does not differ */
    bool skips_pushed_settings;
};

/* `loaded->texts` are those in use. Call loaded_free() whatever the result. */
bool startup_load(struct loaded *loaded, const char *path, struct fallback *fallback,
                  struct error *error);

#endif
