/* Says why a certificate has been refused, and what cures that. Nothing here affects whether one is
 * trusted. */
#ifndef TARRY_NET_CERTIFICATE_ERRORS_H
#define TARRY_NET_CERTIFICATE_ERRORS_H

#include "base/error.h"
#include "base/span.h"

#include <mbedtls/x509_crt.h>

#define CERTIFICATE_KEY_KINDS "RSA with 2048 bits or more, or ECDSA on P-256, P-384 or P-521"

struct certificate_refusal {
    const mbedtls_x509_crt *certificate; /* valid only while the chain is being verified */
    int depth;                           /* 0 for the broker's own */
    uint32_t flags;                      /* Mbed TLS's */
};

/* What to call the certificate at a depth of the broker's chain. */
const char *certificate_errors_name_at(int depth);

/* `chain` is all that the broker has sent. */
void certificate_errors_explain_refusal(const struct certificate_refusal *refusal,
                                        const mbedtls_x509_crt *chain, const char *ca_file,
                                        const char *host, struct error *error);
/* Returns false, and leaves `error` alone, if Mbed TLS can read the certificate. */
bool certificate_errors_explain_unreadable(struct span der, const char *name, struct error *error);
/* For a file that holds no certificate that can be used. */
void certificate_errors_explain_file(const char *ca_file, struct error *error);

#endif
