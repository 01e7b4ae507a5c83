/* The files that a configuration names for its secrets, and for the CAs that it trusts. */
#ifndef TARRY_CONFIG_SECRET_FILES_H
#define TARRY_CONFIG_SECRET_FILES_H

#include "config/config.h"

enum secret {
    SECRET_CA,
    SECRET_CERT,
    SECRET_KEY,
    SECRET_PASSWORD,
    SECRET_COUNT,
};

/* Returns the file that the configuration names for it, or NULL. */
const char *config_secret_file(const struct config *config, enum secret secret);
/* Names another file for it. A password's file also takes the place of passwords in the URLs. */
void config_replace_secret_file(struct config *config, enum secret secret, const char *path);
void config_set_spare_password_file(struct config *config, size_t place, const char *path);

#endif
