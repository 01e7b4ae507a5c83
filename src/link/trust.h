/* Decides whether the broker's certificate is trusted. The CA file is searched at each handshake,
 * one certificate at a time, so that a system's whole bundle costs no RAM. */
#ifndef TARRY_LINK_TRUST_H
#define TARRY_LINK_TRUST_H

#include "base/error.h"

#include <mbedtls/x509_crt.h>

/* The state of one handshake's verification. */
struct trust {
    const char *ca_file;
    const char *host;
    struct error failure;
};

/* Whether the file holds at least one certificate that can be used. */
bool trust_check_file(const char *ca_file, struct error *error);

/* The name for SNI and for Mbed TLS to verify. NULL for an address, which trust_verify() checks. */
const char *trust_server_name(const char *host);

/* Mbed TLS's two callbacks. The context of each is a `struct trust`. */
int trust_find_issuers(void *context, const mbedtls_x509_crt *child, mbedtls_x509_crt **issuers);
int trust_verify(void *context, mbedtls_x509_crt *certificate, int depth, uint32_t *flags);

#endif
