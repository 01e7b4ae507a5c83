/* Decides whether the broker's certificate is trusted. Mbed TLS builds and verifies the chain, and
 * matches the host name. This module gives it the CAs, which it reads from their file at each
 * handshake. */
#ifndef TARRY_NET_TRUST_H
#define TARRY_NET_TRUST_H

#include "net/certificate_ends.h"
#include "net/certificate_errors.h"

/* The state of one handshake's verification. */
struct trust {
    const char *ca_file;
    const char *host;
    struct certificate_refusal refusal; /* the highest in the chain; no flags if there is none */
    struct error failure;
    struct certificate_ends ends; /* of the broker's and the CAs' */
};

/* Whether the file holds at least one certificate that can be used. */
bool trust_check_file(const char *ca_file, struct error *error);

/* Returns the name that Mbed TLS should send as SNI and verify. For an IP address it returns NULL,
 * and trust_verify() does the check. */
const char *trust_server_name(const char *host);

/* Mbed TLS's two callbacks. The context of each is a `struct trust`. */
int trust_find_issuers(void *context, const mbedtls_x509_crt *child, mbedtls_x509_crt **issuers);
int trust_verify(void *context, mbedtls_x509_crt *certificate, int depth, uint32_t *flags);

#endif
