/* The cipher suites that tarry offers, whichever others the library has. */
#ifndef TARRY_NET_MBEDTLS_CIPHERSUITES_H
#define TARRY_NET_MBEDTLS_CIPHERSUITES_H

/* ChaCha20 first, since few of these boards have instructions for AES. Mbed TLS passes over a suite
 * whose version of TLS or kind of key it lacks. */
#define TARRY_CHACHA20_SUITES                                                                      \
    MBEDTLS_TLS1_3_CHACHA20_POLY1305_SHA256,                                                       \
        MBEDTLS_TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256,                                     \
        MBEDTLS_TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256
#define TARRY_AES_SUITES                                                                           \
    MBEDTLS_TLS1_3_AES_256_GCM_SHA384, MBEDTLS_TLS1_3_AES_128_GCM_SHA256,                          \
        MBEDTLS_TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384,                                           \
        MBEDTLS_TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384,                                             \
        MBEDTLS_TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256,                                           \
        MBEDTLS_TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256

#if TARRY_WITH_AES
#define TARRY_CIPHERSUITES TARRY_CHACHA20_SUITES, TARRY_AES_SUITES
#else
#define TARRY_CIPHERSUITES TARRY_CHACHA20_SUITES
#endif

#endif
