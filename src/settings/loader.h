/* Puts together a configuration and its secrets from the device's own files, from what has been
 * pushed, and from the last good copies. */
#ifndef TARRY_SETTINGS_LOADER_H
#define TARRY_SETTINGS_LOADER_H

#include "net/credentials.h"
#include "settings/pushed.h"

/* A zeroed plan reads the files in the usual places, with what has been pushed over them. */
struct load_plan {
    const char *path;
    bool is_for_agent; /* otherwise pushes count only if the agent runs with this very file */
    const struct config_texts *texts; /* to take in place of the configuration's files, or NULL */
    const struct pushed *pushed;      /* to take in place of the stored record, or NULL */
    bool has_new_settings;            /* the pushed settings have yet to be accepted */
    bool skips_pushed_settings;
    unsigned mended_secrets; /* a bit for each that may be replaced by its last good copy */
    bool may_not_wait;       /* for a secret from a pipe */
};

struct loaded {
    struct config config;
    struct credentials credentials;
    struct config_texts texts; /* empty if the plan has its own */
    bool has_mended;           /* a secret's copy stands in for it */
    unsigned pushed_parts;     /* a bit for each that is in force */
    bool may_lack_pushed;      /* this user may not see what has been pushed */
};

/* Call loaded_free() whatever the result. */
bool loader_load(struct loaded *loaded, const struct load_plan *plan, struct error *error);
void loaded_free(struct loaded *loaded);

#endif
