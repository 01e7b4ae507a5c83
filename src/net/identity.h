/* The client's certificate chain and private key, read and checked. It is private to net/. */
#ifndef TARRY_NET_IDENTITY_H
#define TARRY_NET_IDENTITY_H

#include "config/config.h"

#include <mbedtls/x509_crt.h>

struct client_identity {
    mbedtls_x509_crt chain;
    mbedtls_pk_context key;
    uint32_t checksum; /* of both files */
    int64_t start_ms;  /* since 1970: the time in which the whole chain is valid */
    int64_t end_ms;
    char common_name[MESSAGE_MAX_NAME_BYTES + 1];
};

uint32_t identity_checksum(struct span chain, struct span key);
/* Each text has a NUL after it. `settings` names their files for errors. Returns NULL if it fails.
 */
struct client_identity *identity_parse(const struct broker_settings *settings, struct span chain,
                                       struct span key, struct error *error);
/* `identity` may be NULL. */
void identity_free(struct client_identity *identity);
/* Fails if the chain has ended, or has yet to begin by a trusted clock. */
bool identity_check_dates(const struct client_identity *identity, bool clock_is_trusted,
                          struct error *error);

/* Mbed TLS's source of random bytes. It fails until the kernel's pool is ready. */
int identity_fill_secret(void *context, unsigned char *output, size_t size);

#endif
