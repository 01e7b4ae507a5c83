#include "link/tls.h"

#include "link/trust.h"

#include <errno.h>
#include <mbedtls/ssl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

struct tls {
    int fd;
    bool wants_to_write;
    bool refused_pss;
    size_t unfinished_bytes; /* of a write that had to wait */
    struct trust trust;      /* its `failure` also takes the socket's */
    mbedtls_ssl_config config;
    mbedtls_ssl_context context;
};

/* PSS comes last, so that a TLS 1.2 server that heeds the order does not pick it. */
#define PLAIN_SIGNATURES                                                                           \
    MBEDTLS_TLS1_3_SIG_ECDSA_SECP256R1_SHA256, MBEDTLS_TLS1_3_SIG_ECDSA_SECP384R1_SHA384,          \
        MBEDTLS_TLS1_3_SIG_ECDSA_SECP521R1_SHA512, MBEDTLS_TLS1_3_SIG_RSA_PKCS1_SHA256,            \
        MBEDTLS_TLS1_3_SIG_RSA_PKCS1_SHA384, MBEDTLS_TLS1_3_SIG_RSA_PKCS1_SHA512

static const uint16_t plain_signatures[] = {PLAIN_SIGNATURES, MBEDTLS_TLS1_3_SIG_NONE};
static const uint16_t all_signatures[] = {
    PLAIN_SIGNATURES,
    MBEDTLS_TLS1_3_SIG_RSA_PSS_RSAE_SHA256,
    MBEDTLS_TLS1_3_SIG_RSA_PSS_RSAE_SHA384,
    MBEDTLS_TLS1_3_SIG_RSA_PSS_RSAE_SHA512,
    MBEDTLS_TLS1_3_SIG_NONE,
};

static ssize_t socket_result(ssize_t count, struct error *error)
{
    if (count > 0)
        return count;
    if (count < 0 && errno == EAGAIN)
        return 0;
    error_set(error, EX_UNAVAILABLE, "%s", count ? strerror(errno) : "the broker has hung up");
    return -1;
}

ssize_t plain_read(int fd, void *bytes, size_t size, struct error *error)
{
    return socket_result(recv(fd, bytes, size, 0), error);
}

ssize_t plain_write(int fd, struct span bytes, struct error *error)
{
    ssize_t count = send(fd, bytes.data, bytes.size, MSG_NOSIGNAL);
    /* A broker that has hung up may have said why. Reading finds that, and then the end. */
    if (count < 0 && (errno == EPIPE || errno == ECONNRESET))
        return (ssize_t)bytes.size;
    return socket_result(count, error);
}

static int receive_record_bytes(void *context, unsigned char *bytes, size_t size)
{
    struct tls *tls = context;
    ssize_t count = plain_read(tls->fd, bytes, size, &tls->trust.failure);
    return count > 0 ? (int)count : count ? MBEDTLS_ERR_SSL_CONN_EOF : MBEDTLS_ERR_SSL_WANT_READ;
}

static int send_record_bytes(void *context, const unsigned char *bytes, size_t size)
{
    struct tls *tls = context;
    struct error failure;
    ssize_t count = plain_write(tls->fd, (struct span){(const char *)bytes, size}, &failure);
    /* The alert after a refused certificate may fail too, and must not hide the reason. */
    if (count < 0 && !tls->trust.failure.code)
        tls->trust.failure = failure;
    return count > 0 ? (int)count : count ? MBEDTLS_ERR_SSL_CONN_EOF : MBEDTLS_ERR_SSL_WANT_WRITE;
}

struct tls *tls_open(int fd, const struct credentials *credentials, const char *host,
                     bool offers_pss)
{
    struct tls *tls = calloc(1, sizeof *tls);
    if (!tls)
        return NULL;
    tls->fd = fd;
    tls->trust = (struct trust){.ca_file = credentials->config.ca_file, .host = host};
    mbedtls_ssl_config_init(&tls->config);
    mbedtls_ssl_init(&tls->context);

    bool ready =
        mbedtls_ssl_config_defaults(&tls->config, MBEDTLS_SSL_IS_CLIENT,
                                    MBEDTLS_SSL_TRANSPORT_STREAM, MBEDTLS_SSL_PRESET_DEFAULT) == 0;
    mbedtls_ssl_conf_authmode(&tls->config, MBEDTLS_SSL_VERIFY_REQUIRED);
    mbedtls_ssl_conf_sig_algs(&tls->config, offers_pss ? all_signatures : plain_signatures);
    mbedtls_ssl_conf_ca_cb(&tls->config, trust_find_issuers, &tls->trust);
    mbedtls_ssl_conf_verify(&tls->config, trust_verify, &tls->trust);
    if (!ready || !credentials_equip(credentials, &tls->config) ||
        mbedtls_ssl_setup(&tls->context, &tls->config) != 0 ||
        mbedtls_ssl_set_hostname(&tls->context, trust_server_name(host)) != 0) {
        tls_close(tls, false);
        return NULL;
    }
    mbedtls_ssl_set_bio(&tls->context, tls, send_record_bytes, receive_record_bytes, NULL);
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
    free(tls);
}

static const char *explain_alert(const struct tls *tls)
{
    /* Mbed TLS 3.6 has no call for this. The alert is still in its input buffer. */
    switch (tls->context.MBEDTLS_PRIVATE(in_msg)[1]) {
    case MBEDTLS_SSL_ALERT_MSG_CERT_REQUIRED:
        return "the broker wants a client certificate: set cert_file and key_file";
    case MBEDTLS_SSL_ALERT_MSG_UNKNOWN_CA:
        return "the broker does not trust the CA of the client certificate";
    case MBEDTLS_SSL_ALERT_MSG_CERT_EXPIRED:
        return "the broker says that the client certificate has expired";
    case MBEDTLS_SSL_ALERT_MSG_BAD_CERT:
    case MBEDTLS_SSL_ALERT_MSG_UNSUPPORTED_CERT:
    case MBEDTLS_SSL_ALERT_MSG_CERT_REVOKED:
    case MBEDTLS_SSL_ALERT_MSG_CERT_UNKNOWN:
        return "the broker refuses the client certificate";
    case MBEDTLS_SSL_ALERT_MSG_PROTOCOL_VERSION:
        return "the broker speaks neither TLS 1.2 nor TLS 1.3";
    default:
        return "the broker refuses the TLS handshake: it may want a client certificate, or share "
               "no cipher with tarry";
    }
}

/* Turns Mbed TLS's result into a count, 0 for a wait, or -1. */
static ssize_t interpret(struct tls *tls, int result, struct error *error)
{
    tls->wants_to_write = result == MBEDTLS_ERR_SSL_WANT_WRITE;
    if (result > 0)
        return result;
    if (result == MBEDTLS_ERR_SSL_WANT_READ || result == MBEDTLS_ERR_SSL_WANT_WRITE)
        return 0;

    if (tls->trust.failure.code)
        *error = tls->trust.failure;
    else if (result == 0 || result == MBEDTLS_ERR_SSL_PEER_CLOSE_NOTIFY)
        error_set(error, EX_UNAVAILABLE, "the broker has hung up");
    else if (result == MBEDTLS_ERR_SSL_FATAL_ALERT_MESSAGE)
        error_set(error, EX_UNAVAILABLE, "%s", explain_alert(tls));
    else if (result == MBEDTLS_ERR_SSL_INVALID_RECORD)
        error_set(error, EX_PROTOCOL, "the answer is not TLS: is this a port for amqp://?");
    else if (result == MBEDTLS_ERR_SSL_BAD_CERTIFICATE)
        error_set(error, EX_UNAVAILABLE, "the broker's certificate is not made for a TLS server");
    else
        error_set(error, EX_UNAVAILABLE, "TLS has failed, with Mbed TLS error -0x%04X",
                  (unsigned)-result);
    return -1;
}

enum progress tls_handshake(struct tls *tls, struct error *error)
{
    int result = mbedtls_ssl_handshake(&tls->context);
    tls->refused_pss = result == MBEDTLS_ERR_SSL_ILLEGAL_PARAMETER &&
                       mbedtls_ssl_get_version_number(&tls->context) == MBEDTLS_SSL_VERSION_TLS1_2;
    ssize_t count = interpret(tls, result ? result : 1, error);
    return count > 0 ? PROGRESS_DONE : count ? PROGRESS_FAILED : PROGRESS_WAITING;
}

bool tls_refused_pss(const struct tls *tls)
{
    return tls->refused_pss;
}

bool tls_wants_to_write(const struct tls *tls)
{
    return tls->wants_to_write;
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
