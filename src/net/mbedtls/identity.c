#include "net/mbedtls/identity.h"

#include "net/mbedtls/algorithm_names.h"
#include "net/mbedtls/library.h"
#include "platform/random.h"

#include <mbedtls/oid.h>
#include <mbedtls/ssl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* What a handshake message spends on anything but the certificates themselves. */
    CHAIN_OVERHEAD_BYTES = 300,
};

/* For blinding while a key is checked at start, which must not wait for the kernel's pool. */
static int fill_at_once(void *context, unsigned char *output, size_t size)
{
    (void)context;
    random_fill(output, size);
    return 0;
}

/* Mbed TLS takes text for PEM only if its NUL is counted. */
static size_t size_for_parsing(struct span text)
{
    return text.size + (strstr(text.data, "-----BEGIN ") ? 1 : 0);
}

static bool parse_chain(struct tls_identity *identity, struct span text, struct error *error)
{
    mbedtls_x509_crt *chain = &identity->chain;
    if (mbedtls_x509_crt_parse(chain, (const unsigned char *)text.data, size_for_parsing(text)))
        return FAIL(error, ERROR_CONFIG,
                    "it is not a chain of " NAMES_OF_KEY_TYPES " certificates");
    size_t size_bytes = CHAIN_OVERHEAD_BYTES;
    for (const mbedtls_x509_crt *certificate = chain; certificate; certificate = certificate->next)
        size_bytes += certificate->raw.len;
    if (size_bytes > MBEDTLS_SSL_OUT_CONTENT_LEN)
        return FAIL(error, ERROR_CONFIG, "the chain is larger than %d bytes; leave the root out",
                    MBEDTLS_SSL_OUT_CONTENT_LEN - CHAIN_OVERHEAD_BYTES);

    for (const mbedtls_x509_name *part = &chain->subject; part; part = part->next)
        if (MBEDTLS_OID_CMP(MBEDTLS_OID_AT_CN, &part->oid) == 0 &&
            part->val.len <= MESSAGE_MAX_NAME_BYTES)
            snprintf(identity->facts.common_name, sizeof identity->facts.common_name, "%.*s",
                     (int)part->val.len, part->val.p);
    return true;
}

static bool parse_key(struct tls_identity *identity, struct span text, struct error *error)
{
    if (strstr(text.data, "ENCRYPTED"))
        return FAIL(error, ERROR_CONFIG, "the key is encrypted, and nobody is there to unlock it");
    if (mbedtls_pk_parse_key(&identity->key, (const unsigned char *)text.data,
                             size_for_parsing(text), NULL, 0, fill_at_once, NULL))
        return FAIL(error, ERROR_CONFIG, "it is not an " NAMES_OF_KEY_TYPES " private key");
    if (mbedtls_pk_check_pair(&identity->chain.pk, &identity->key, fill_at_once, NULL) != 0)
        return FAIL(error, ERROR_WRONG_KEY,
                    "the key does not belong to the first certificate in cert_file");
    return true;
}

static void note_dates(struct tls_identity *identity)
{
    identity->facts.end_ms = INT64_MAX;
    for (const mbedtls_x509_crt *each = &identity->chain; each; each = each->next) {
        int64_t start_ms = library_time_ms(&each->valid_from);
        int64_t end_ms = library_time_ms(&each->valid_to);
        if (start_ms > identity->facts.start_ms)
            identity->facts.start_ms = start_ms;
        if (end_ms < identity->facts.end_ms)
            identity->facts.end_ms = end_ms;
    }
}

struct tls_identity *tls_identity_parse(const struct broker_settings *settings, struct span chain,
                                        struct span key, struct error *error)
{
    struct tls_identity *identity = calloc(1, sizeof *identity);
    if (!identity) {
        error_set(error, ERROR_SYSTEM, "out of memory");
        return NULL;
    }
    mbedtls_x509_crt_init(&identity->chain);
    mbedtls_pk_init(&identity->key);
    if (!parse_chain(identity, chain, error)) {
        error_prefix(error, "cert_file %s", settings->cert_file);
    } else if (!parse_key(identity, key, error)) {
        error_prefix(error, "key_file %s", settings->key_file);
    } else {
        note_dates(identity);
        return identity;
    }
    tls_identity_free(identity);
    return NULL;
}

void tls_identity_free(struct tls_identity *identity)
{
    if (!identity)
        return;
    mbedtls_x509_crt_free(&identity->chain);
    mbedtls_pk_free(&identity->key);
    free(identity);
}

const struct tls_identity_facts *tls_identity_facts(const struct tls_identity *identity)
{
    return &identity->facts;
}
