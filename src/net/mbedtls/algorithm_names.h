/* What errors and hints say about the algorithms that this build has. */
#ifndef TARRY_NET_MBEDTLS_ALGORITHM_NAMES_H
#define TARRY_NET_MBEDTLS_ALGORITHM_NAMES_H

#include <psa/crypto.h>

#define HAS_ALL_KEYS (TARRY_WITH_RSA && TARRY_WITH_MORE_CURVES)

#if TARRY_WITH_MORE_CURVES
#define NAMES_OF_CURVES "P-256, P-384 or P-521"
#else
#define NAMES_OF_CURVES "P-256"
#endif

#if TARRY_WITH_RSA
#define NAMES_OF_KEYS "RSA with 2048 bits or more, or ECDSA on " NAMES_OF_CURVES
#else
#define NAMES_OF_KEYS "ECDSA on " NAMES_OF_CURVES
#endif

#if HAS_ALL_KEYS
#define NAMES_OF_KEY_TYPES "RSA or ECDSA"
#define NAMES_OF_UNKNOWN_KEYS "Ed25519, RSA-PSS or a Brainpool curve"
#elif TARRY_WITH_RSA
#define NAMES_OF_KEY_TYPES "RSA or ECDSA P-256"
#define NAMES_OF_UNKNOWN_KEYS "P-384, which this build leaves out"
#elif TARRY_WITH_MORE_CURVES
#define NAMES_OF_KEY_TYPES "ECDSA"
#define NAMES_OF_UNKNOWN_KEYS "RSA, which this build leaves out"
#else
#define NAMES_OF_KEY_TYPES "ECDSA P-256"
#define NAMES_OF_UNKNOWN_KEYS "RSA or P-384, which this build leaves out"
#endif

#ifdef PSA_WANT_ALG_SHA_384
#define NAMES_OF_HASHES "SHA-256 or stronger"
#else
#define NAMES_OF_HASHES "SHA-256"
#endif

#if TARRY_WITH_AES
#define NAMES_OF_CIPHERS "AES-GCM or ChaCha20"
#else
#define NAMES_OF_CIPHERS "ChaCha20, since this build leaves out AES"
#endif

#endif
