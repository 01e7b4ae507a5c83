/* The secrets that the configuration names, read and checked: the password, and the client's
 * certificate and key. */
#ifndef TARRY_NET_CREDENTIALS_H
#define TARRY_NET_CREDENTIALS_H

#include "config/config.h"

struct mbedtls_ssl_config;
struct client_identity;

/* Zeroed credentials hold no secret. */
struct credentials {
    struct buffer password;           /* from password_file, with a NUL after it */
    struct client_identity *identity; /* NULL without a client certificate */
};

/* Reads the secrets, and settles the configuration's id, which may come from the certificate. Call
 * credentials_free() whatever the result. */
bool credentials_load(struct credentials *credentials, struct config *config, struct error *error);
/* The same for an agent that is running, and so must not wait for a secret from a pipe. */
bool credentials_reload(struct credentials *credentials, struct config *config,
                        struct error *error);
/* Takes the secrets that have been replaced on disk. If it cannot read one, the old one stays. No
 * connection may be using them. */
bool credentials_refresh(struct credentials *credentials, const struct broker_settings *settings,
                         struct error *error);
/* Returns a number that changes when the file of a secret, or ca_file, is written or replaced. */
uint32_t credentials_stamp(const struct broker_settings *settings);
void credentials_free(struct credentials *credentials);

/* Gives a TLS configuration its random source, and the client certificate if there is one. */
bool credentials_equip(const struct credentials *credentials, struct mbedtls_ssl_config *tls);
/* Returns the name by which the broker knows this login. */
const char *credentials_user(const struct credentials *credentials,
                             const struct broker_settings *settings, const struct url *url);

#endif
