#include "net/tls.h"

#include "net/mbedtls/ciphersuites.h"
#include "net/mbedtls/identity.h"
#include "net/mbedtls/library.h"
#include "net/mbedtls/tls_errors.h"
#include "net/mbedtls/trust.h"

#include <mbedtls/ssl.h>
#include <stdlib.h>

/* A server can make an older client that offers both versions use keys with no secret in them
 * (CVE-2026-115490). The advisory's workaround is to offer one version on each connection. */
#define MAY_OFFER_BOTH_VERSIONS (library_version() >= 0x03060800)
/* 3.6.6 refuses a TLS 1.2 server that signs with RSA-PSS, although it has offered that. */
#define HAS_PSS_IN_TLS_1_2 (library_version() >= 0x03060700)

struct tls {
    struct tcp_socket *socket;
    bool is_fallback;
    bool wants_to_write;
    bool was_refused;
    int last_result;
    size_t unfinished_bytes; /* of a write that had to wait */
    struct error socket_failure;
    struct trust trust;
    mbedtls_ssl_config config;
    mbedtls_ssl_context context;
};

#if TARRY_WITH_MORE_CURVES
#define ECDSA_SIGNATURES                                                                           \
    MBEDTLS_TLS1_3_SIG_ECDSA_SECP256R1_SHA256, MBEDTLS_TLS1_3_SIG_ECDSA_SECP384R1_SHA384,          \
        MBEDTLS_TLS1_3_SIG_ECDSA_SECP521R1_SHA512
#define GROUPS                                                                                     \
    MBEDTLS_SSL_IANA_TLS_GROUP_X25519, MBEDTLS_SSL_IANA_TLS_GROUP_SECP256R1,                       \
        MBEDTLS_SSL_IANA_TLS_GROUP_SECP384R1, MBEDTLS_SSL_IANA_TLS_GROUP_SECP521R1
#else
#define ECDSA_SIGNATURES MBEDTLS_TLS1_3_SIG_ECDSA_SECP256R1_SHA256
#define GROUPS MBEDTLS_SSL_IANA_TLS_GROUP_SECP256R1
#endif
#define PKCS1_SIGNATURES                                                                           \
    MBEDTLS_TLS1_3_SIG_RSA_PKCS1_SHA256, MBEDTLS_TLS1_3_SIG_RSA_PKCS1_SHA384,                      \
        MBEDTLS_TLS1_3_SIG_RSA_PKCS1_SHA512
#define PSS_SIGNATURES                                                                             \
    MBEDTLS_TLS1_3_SIG_RSA_PSS_RSAE_SHA256, MBEDTLS_TLS1_3_SIG_RSA_PSS_RSAE_SHA384,                \
        MBEDTLS_TLS1_3_SIG_RSA_PSS_RSAE_SHA512

static const uint16_t ecdsa_signatures[] = {ECDSA_SIGNATURES, MBEDTLS_TLS1_3_SIG_NONE};
static const uint16_t plain_signatures[] = {ECDSA_SIGNATURES, PKCS1_SIGNATURES,
                                            MBEDTLS_TLS1_3_SIG_NONE};
static const uint16_t all_signatures[] = {ECDSA_SIGNATURES, PKCS1_SIGNATURES, PSS_SIGNATURES,
                                          MBEDTLS_TLS1_3_SIG_NONE};
static const int ciphersuites[] = {TARRY_CIPHERSUITES, 0};
static const uint16_t groups[] = {GROUPS, MBEDTLS_SSL_IANA_TLS_GROUP_NONE};

/* Turns the result of tcp_read() or tcp_write() into Mbed TLS's. */
static int socket_result(ssize_t count, int if_waiting)
{
    if (count < 0)
        return MBEDTLS_ERR_SSL_CONN_EOF;
    return count ? (int)count : if_waiting;
}

static int receive_record_bytes(void *context, unsigned char *bytes, size_t size)
{
    struct tls *tls = context;
    ssize_t count = tcp_read(tls->socket, bytes, size, &tls->socket_failure);
    return socket_result(count, MBEDTLS_ERR_SSL_WANT_READ);
}

static int send_record_bytes(void *context, const unsigned char *bytes, size_t size)
{
    struct tls *tls = context;
    ssize_t count =
        tcp_write(tls->socket, (struct span){(const char *)bytes, size}, &tls->socket_failure);
    return socket_result(count, MBEDTLS_ERR_SSL_WANT_WRITE);
}

/* A system's Mbed TLS would also offer weaker ciphers, and ask for tickets that only cost bytes. */
static void limit_offer(mbedtls_ssl_config *config)
{
    mbedtls_ssl_conf_ciphersuites(config, ciphersuites);
    mbedtls_ssl_conf_groups(config, groups);
    mbedtls_ssl_conf_tls13_key_exchange_modes(config,
                                              MBEDTLS_SSL_TLS1_3_KEY_EXCHANGE_MODE_EPHEMERAL);
#ifdef MBEDTLS_SSL_SESSION_TICKETS
    mbedtls_ssl_conf_session_tickets(config, MBEDTLS_SSL_SESSION_TICKETS_DISABLED);
#endif
}

static const uint16_t *signatures_of(const struct tls *tls)
{
    if (!TARRY_WITH_RSA)
        return ecdsa_signatures;
    return !tls->is_fallback || HAS_PSS_IN_TLS_1_2 ? all_signatures : plain_signatures;
}

static void choose_version(struct tls *tls)
{
    mbedtls_ssl_conf_sig_algs(&tls->config, signatures_of(tls));
    if (tls->is_fallback)
        mbedtls_ssl_conf_max_tls_version(&tls->config, MBEDTLS_SSL_VERSION_TLS1_2);
    else if (!TARRY_WITH_TLS_1_2 || !MAY_OFFER_BOTH_VERSIONS)
        mbedtls_ssl_conf_min_tls_version(&tls->config, MBEDTLS_SSL_VERSION_TLS1_3);
}

static bool set_up(struct tls *tls, struct tls_identity *identity, const char *host)
{
    if (mbedtls_ssl_config_defaults(&tls->config, MBEDTLS_SSL_IS_CLIENT,
                                    MBEDTLS_SSL_TRANSPORT_STREAM, MBEDTLS_SSL_PRESET_DEFAULT) != 0)
        return false;
    mbedtls_ssl_conf_authmode(&tls->config, MBEDTLS_SSL_VERIFY_REQUIRED);
    mbedtls_ssl_conf_rng(&tls->config, library_fill_secret, NULL);
    limit_offer(&tls->config);
    choose_version(tls);
    trust_attach(&tls->trust, &tls->config);
    if (identity && mbedtls_ssl_conf_own_cert(&tls->config, &identity->chain, &identity->key) != 0)
        return false;
    if (mbedtls_ssl_setup(&tls->context, &tls->config) != 0)
        return false;
    mbedtls_ssl_set_bio(&tls->context, tls, send_record_bytes, receive_record_bytes, NULL);
    return mbedtls_ssl_set_hostname(&tls->context, trust_server_name(host)) == 0;
}

struct tls *tls_open(struct tcp_socket *socket, struct tls_identity *identity, const char *ca_file,
                     const char *host, bool is_fallback)
{
    struct tls *tls = calloc(1, sizeof *tls);
    if (!tls)
        return NULL;
    tls->socket = socket;
    tls->is_fallback = is_fallback;
    tls->trust = (struct trust){.ca_file = ca_file, .host = host};
    mbedtls_ssl_config_init(&tls->config);
    mbedtls_ssl_init(&tls->context);
    if (!library_start() || !set_up(tls, identity, host)) {
        tls_close(tls, false);
        return NULL;
    }
    return tls;
}

void tls_close(struct tls *tls, bool politely)
{
    if (!tls)
        return;
    if (politely)
        (void)mbedtls_ssl_close_notify(&tls->context);
    mbedtls_ssl_free(&tls->context);
    mbedtls_ssl_config_free(&tls->config);
    trust_free(&tls->trust);
    free(tls);
}

/* Turns Mbed TLS's result into a count, 0 for a wait, or -1. */
static ssize_t interpret(struct tls *tls, int result, struct error *error)
{
    tls->wants_to_write = result == MBEDTLS_ERR_SSL_WANT_WRITE;
    if (result > 0)
        return result;
    if (result == MBEDTLS_ERR_SSL_WANT_READ || result == MBEDTLS_ERR_SSL_WANT_WRITE)
        return 0;

    tls->last_result = result;
    /* The alert after a refused certificate may fail too, and must not hide the reason. */
    if (tls->socket_failure.kind && !tls->trust.failure.kind)
        *error = tls->socket_failure;
    else
        tls->was_refused = tls_errors_explain(&tls->context, result, &tls->trust, error);
    return -1;
}

enum progress tls_handshake(struct tls *tls, struct error *error)
{
    int result = mbedtls_ssl_handshake(&tls->context);
    if (result == 0) {
        tls->wants_to_write = false;
        return PROGRESS_DONE;
    }
    return interpret(tls, result, error) < 0 ? PROGRESS_FAILED : PROGRESS_WAITING;
}

struct certificate_ends tls_certificate_ends(const struct tls *tls)
{
    return tls->trust.ends;
}

bool tls_may_fall_back(const struct tls *tls)
{
    /* Old servers refuse TLS 1.3 in many ways, but all before they have answered the hello. */
    return TARRY_WITH_TLS_1_2 && !MAY_OFFER_BOTH_VERSIONS && !tls->is_fallback &&
           tls_errors_came_at_hello(&tls->context) &&
           tls->last_result != MBEDTLS_ERR_SSL_INVALID_RECORD;
}

bool tls_version_was_refused(const struct tls *tls)
{
    return tls_errors_is_about_version(&tls->context, tls->last_result);
}

bool tls_wants_to_write(const struct tls *tls)
{
    return tls->wants_to_write;
}

bool tls_was_refused(const struct tls *tls)
{
    return tls->was_refused;
}

ssize_t tls_read(struct tls *tls, void *bytes, size_t size, struct error *error)
{
    /* A session ticket ends a read with WANT_READ. What follows it is still in the socket, since
     * Mbed TLS reads one record at a time, so the next poll() finds it. */
    return interpret(tls, mbedtls_ssl_read(&tls->context, bytes, size), error);
}

ssize_t tls_write(struct tls *tls, struct span bytes, struct error *error)
{
    /* Mbed TLS has already sealed that record, and would report any other size as sent. */
    size_t size = tls->unfinished_bytes ? tls->unfinished_bytes : bytes.size;
    int result = mbedtls_ssl_write(&tls->context, (const unsigned char *)bytes.data, size);
    ssize_t count = interpret(tls, result, error);
    tls->unfinished_bytes = count ? 0 : size;
    return count;
}
