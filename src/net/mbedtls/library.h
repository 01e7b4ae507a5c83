/* What the files in this folder share, and what they need of a system's own Mbed TLS. */
#ifndef TARRY_NET_MBEDTLS_LIBRARY_H
#define TARRY_NET_MBEDTLS_LIBRARY_H

#include <mbedtls/version.h>
#include <mbedtls/x509.h>
#include <stdbool.h>

/* Without the second, Mbed TLS would silently accept a certificate that has expired. */
#if !defined(MBEDTLS_SSL_SERVER_NAME_INDICATION) || !defined(MBEDTLS_HAVE_TIME_DATE)
#error "tarry needs an Mbed TLS with MBEDTLS_SSL_SERVER_NAME_INDICATION and MBEDTLS_HAVE_TIME_DATE"
#endif
#if (TARRY_WITH_TLS_1_2 && !defined(MBEDTLS_SSL_PROTO_TLS1_2)) ||                                  \
    !defined(MBEDTLS_SSL_TLS1_3_KEY_EXCHANGE_MODE_EPHEMERAL_ENABLED)
#error "tarry needs an Mbed TLS with TLS 1.2, and with the ephemeral key exchange of TLS 1.3"
#endif

/* A shared library may be older than the headers that tarry was built with. */
static inline unsigned library_version(void)
{
#if defined(TARRY_HAS_OWN_MBEDTLS)
    return MBEDTLS_VERSION_NUMBER;
#elif defined(MBEDTLS_VERSION_C)
    return mbedtls_version_get_number();
#else
    return 0x03060600; /* the oldest that tarry supports */
#endif
}

/* Call it before a handshake. It may be called again. */
bool library_start(void);
/* Mbed TLS's source of random bytes. It waits until the kernel's pool is ready. */
int library_fill_secret(void *context, unsigned char *output, size_t size);
/* Returns milliseconds since 1970. */
int64_t library_time_ms(const mbedtls_x509_time *time);

#endif
