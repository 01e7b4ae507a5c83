/* Explains why a certificate was refused, with a hint on how to fix it. Nothing here affects
 * whether a certificate is trusted. */
#ifndef TARRY_NET_MBEDTLS_CERTIFICATE_ERRORS_H
#define TARRY_NET_MBEDTLS_CERTIFICATE_ERRORS_H

#include "base/error.h"
#include "base/span.h"
#include "net/mbedtls/algorithm_names.h"

#include <mbedtls/x509_crt.h>

/* A build that lacks some kinds of key has to say so, since ordinary chains fail there. */
#define EXPLAINS_UNREADABLE (TARRY_WITH_CERTIFICATE_DETAILS || !HAS_ALL_KEYS)

struct certificate_refusal {
    const mbedtls_x509_crt *certificate; /* valid only while the chain is being verified */
    int depth;                           /* 0 for the broker's own */
    uint32_t flags;                      /* MBEDTLS_X509_BADCERT_* bits */
};

/* Returns what messages call the certificate at that depth of the broker's chain. */
const char *certificate_errors_name_at(int depth);

/* Fills `error` with the cause of a refusal. `chain` is every certificate that the broker sent. */
void certificate_errors_explain_refusal(const struct certificate_refusal *refusal,
                                        const mbedtls_x509_crt *chain, const char *ca_file,
                                        const char *host, struct error *error);
/* Explains why Mbed TLS cannot parse a certificate. If it can, this returns false and leaves
 * `error` alone. */
bool certificate_errors_explain_unreadable(struct span der, const char *name, struct error *error);
/* Explains why a file holds no certificate that can be used. */
void certificate_errors_explain_file(const char *ca_file, struct error *error);

#endif
