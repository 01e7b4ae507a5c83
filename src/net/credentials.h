/* The configuration together with the secrets that it names, read and checked. */
#ifndef TARRY_NET_CREDENTIALS_H
#define TARRY_NET_CREDENTIALS_H

#include "config/config.h"

struct mbedtls_ssl_config;
struct client_identity;

struct credentials {
    struct config config;
    struct buffer password;           /* from password_file, with a NUL after it */
    struct client_identity *identity; /* NULL without a client certificate */
};

/* Also settles the agent's id. Call credentials_free() whatever the result. */
bool credentials_load(struct credentials *credentials, const char *config_path,
                      struct error *error);
/* The same for an agent that is running, and must not wait for a secret from a pipe. */
bool credentials_reload(struct credentials *credentials, const char *config_path,
                        struct error *error);
/* Takes the secrets that have been replaced on disk. Where it fails, the old ones stay. No
 * connection may be using them. */
bool credentials_refresh(struct credentials *credentials, struct error *error);
void credentials_free(struct credentials *credentials);

/* Gives a TLS configuration its random source, and the client certificate if there is one. */
bool credentials_equip(const struct credentials *credentials, struct mbedtls_ssl_config *tls);
/* The name by which the broker knows this login. */
const char *credentials_user(const struct credentials *credentials, const struct url *url);

#endif
