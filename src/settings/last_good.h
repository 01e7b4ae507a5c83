/* Copies of the configuration and the secrets with which the agent last ran. It starts with them if
 * the real ones are broken. They are in the settings folder. */
#ifndef TARRY_SETTINGS_LAST_GOOD_H
#define TARRY_SETTINGS_LAST_GOOD_H

#include "config/secret_files.h"

/* Writes only the copies that have changed. A secret that is bad at the moment keeps its copy. */
bool last_good_save(int folder, const struct config *config, const struct config_texts *texts,
                    struct error *error);
/* Fills `texts`, which must be zeroed, with the copy of the configuration at `path`. It returns
 * false if there is none. */
bool last_good_read(const char *path, struct config_texts *texts);

/* Names the copy in place of each secret that has its bit in `secrets`, if that is better. Returns
 * whether there was any. */
bool last_good_mend_secrets(struct config *config, unsigned secrets);
#define LAST_GOOD_ALL_SECRETS ((1U << SECRET_COUNT) - 1)

#endif
