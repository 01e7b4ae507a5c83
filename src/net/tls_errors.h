/* Puts a failure of TLS into words, with its cure. Mbed TLS 3.6 has no calls for most of this, so
 * only this module looks at its private fields. */
#ifndef TARRY_NET_TLS_ERRORS_H
#define TARRY_NET_TLS_ERRORS_H

#include "net/trust.h"

#include <mbedtls/ssl.h>

/* `result` is what the call that failed has returned. */
void tls_errors_explain(const mbedtls_ssl_context *context, int result, const struct trust *trust,
                        struct error *error);
/* Whether the handshake ended before a hello of the server's was accepted. */
bool tls_errors_came_at_hello(const mbedtls_ssl_context *context);
bool tls_errors_is_about_version(const mbedtls_ssl_context *context, int result);

#endif
