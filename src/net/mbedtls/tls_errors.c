#include "net/mbedtls/tls_errors.h"

#include "net/mbedtls/certificate_errors.h"

enum {
    HANDSHAKE_HEAD_BYTES = 4,
    NO_ALERT = -1,
};

/* trust.c says why ca_file is of no help without that callback. */
#ifdef MBEDTLS_X509_TRUSTED_CERTIFICATE_CALLBACK
static const char shorten_chain[] =
    "put one of them in ca_file, or give the broker a shorter chain";
#else
static const char shorten_chain[] = "give the broker a shorter chain";
#endif
static const char renew_client[] =
    "set cert_file and key_file to a valid pair from a CA that the broker trusts";

/* Returns the alert that the broker sent. Its last record is still in the input buffer. */
static int alert_of(const mbedtls_ssl_context *context, int result)
{
    if (result != MBEDTLS_ERR_SSL_FATAL_ALERT_MESSAGE)
        return NO_ALERT;
    return context->MBEDTLS_PRIVATE(in_msg)[1];
}

bool tls_errors_came_at_hello(const mbedtls_ssl_context *context)
{
    return context->MBEDTLS_PRIVATE(state) == MBEDTLS_SSL_CLIENT_HELLO ||
           context->MBEDTLS_PRIVATE(state) == MBEDTLS_SSL_SERVER_HELLO;
}

bool tls_errors_is_about_version(const mbedtls_ssl_context *context, int result)
{
    return result == MBEDTLS_ERR_SSL_BAD_PROTOCOL_VERSION ||
           alert_of(context, result) == MBEDTLS_SSL_ALERT_MSG_PROTOCOL_VERSION;
}

static void explain(struct error *error, const char *text, const char *hint)
{
    error_set(error, ERROR_UNAVAILABLE, "%s", text);
    error->hint = hint;
}

static void explain_refused_hello(const mbedtls_ssl_context *context, struct error *error)
{
    /* Offered TLS 1.2 alone, an older server picks its own version, and then finds no cipher. */
    bool may_be_older = TARRY_WITH_TLS_1_2 && context->MBEDTLS_PRIVATE(conf)->MBEDTLS_PRIVATE(
                                                  max_tls_version) == MBEDTLS_SSL_VERSION_TLS1_2;
    error_set(error, ERROR_UNAVAILABLE,
              "the broker %sshares no cipher with tarry, or has a kind of key that tarry cannot "
              "verify, such as " NAMES_OF_UNKNOWN_KEYS,
              may_be_older ? "speaks neither TLS 1.2 nor TLS 1.3, " : "");
    error->hint =
        "give the broker a key of " NAMES_OF_KEYS ", and let it use ECDHE with " NAMES_OF_CIPHERS;
}

static void explain_alert(const mbedtls_ssl_context *context, int alert, struct error *error)
{
    switch (alert) {
    case MBEDTLS_SSL_ALERT_MSG_CERT_REQUIRED:
        explain(error, "the broker wants a client certificate", renew_client);
        break;
    case MBEDTLS_SSL_ALERT_MSG_UNKNOWN_CA:
        explain(error, "the broker does not trust the CA of the client certificate", renew_client);
        break;
    case MBEDTLS_SSL_ALERT_MSG_CERT_EXPIRED:
        explain(error, "the broker says that the client certificate has expired", renew_client);
        break;
    case MBEDTLS_SSL_ALERT_MSG_BAD_CERT:
    case MBEDTLS_SSL_ALERT_MSG_UNSUPPORTED_CERT:
    case MBEDTLS_SSL_ALERT_MSG_CERT_REVOKED:
    case MBEDTLS_SSL_ALERT_MSG_CERT_UNKNOWN:
        explain(error, "the broker refuses the client certificate", renew_client);
        break;
    case MBEDTLS_SSL_ALERT_MSG_UNRECOGNIZED_NAME:
        explain(error, "the broker does not know the host name that it was asked for",
                "set [broker] server_name to the broker's own name");
        break;
    default:
        /* Before its hello, a broker has not asked for a certificate, and has not shown its own. */
        if (tls_errors_came_at_hello(context))
            explain_refused_hello(context, error);
        else
            explain(error,
                    "the broker refuses the TLS handshake, and may want a client certificate",
                    renew_client);
    }
}

/* Takes a field off the front of `rest`. The field starts with its size, in `head_bytes` bytes. */
static struct span cut_field(struct span *rest, size_t head_bytes)
{
    struct span head = span_at_most(*rest, head_bytes);
    size_t size = 0;
    for (size_t i = 0; i < head.size; i++)
        size = size << 8 | (uint8_t)head.data[i];
    struct span field = span_at_most(span_after(*rest, head.size), size);
    *rest = span_after(*rest, head.size + field.size);
    return field;
}

/* Returns the certificates in the broker's last message, or nothing if that was not its chain. */
static struct span sent_chain(const mbedtls_ssl_context *context, bool is_tls_1_3)
{
    struct span message = {(const char *)context->MBEDTLS_PRIVATE(in_msg),
                           context->MBEDTLS_PRIVATE(in_msglen)};
    if (context->MBEDTLS_PRIVATE(state) != MBEDTLS_SSL_SERVER_CERTIFICATE ||
        context->MBEDTLS_PRIVATE(in_msgtype) != MBEDTLS_SSL_MSG_HANDSHAKE ||
        message.size < HANDSHAKE_HEAD_BYTES || message.data[0] != MBEDTLS_SSL_HS_CERTIFICATE ||
        context->MBEDTLS_PRIVATE(in_hslen) > message.size)
        return (struct span){0};
    message = span_after(message, HANDSHAKE_HEAD_BYTES);
    if (is_tls_1_3)
        cut_field(&message, 1);
    return cut_field(&message, 3);
}

/* Mbed TLS fails on some certificates that it cannot read, and silently leaves others out. */
static bool explain_unreadable(const mbedtls_ssl_context *context, const struct trust *trust,
                               struct error *error)
{
    bool is_tls_1_3 = mbedtls_ssl_get_version_number(context) == MBEDTLS_SSL_VERSION_TLS1_3;
    bool lacks_a_ca =
        !trust->refusal.flags || trust->refusal.flags & MBEDTLS_X509_BADCERT_NOT_TRUSTED;
    struct span chain = sent_chain(context, is_tls_1_3);
    for (int depth = 0; chain.size && (depth == 0 || lacks_a_ca); depth++) {
        if (certificate_errors_explain_unreadable(cut_field(&chain, 3),
                                                  certificate_errors_name_at(depth), error))
            return true;
        if (is_tls_1_3)
            cut_field(&chain, 2);
    }
    return false;
}

static bool explain_certificate(const mbedtls_ssl_context *context, int result,
                                const struct trust *trust, struct error *error)
{
    if (EXPLAINS_UNREADABLE && explain_unreadable(context, trust, error))
        return true;
    uint32_t flags =
        result == MBEDTLS_ERR_SSL_BAD_CERTIFICATE ? mbedtls_ssl_get_verify_result(context) : 0;
    if (trust->failure.kind)
        *error = trust->failure;
    else if (flags & MBEDTLS_X509_BADCERT_EXT_KEY_USAGE)
        explain(error, "the broker's certificate is not made for a TLS server",
                "issue it again with serverAuth in its extended key usage");
    else if (flags & MBEDTLS_X509_BADCERT_KEY_USAGE)
        explain(error, "the key usage of the broker's certificate does not allow it to sign",
                "issue it again with digitalSignature in its key usage");
    else if (result == MBEDTLS_ERR_X509_FATAL_ERROR)
        explain(error, "the broker's chain has more than 8 intermediate certificates",
                shorten_chain);
    else if (context->MBEDTLS_PRIVATE(in_hslen) > MBEDTLS_SSL_IN_CONTENT_LEN)
        explain(error,
                "the broker's chain, or its list of the CAs of clients, is larger than 16 KiB",
                "leave out of the broker's certfile and cacertfile what it does not need");
    else
        return false;
    return true;
}

bool tls_errors_explain(const mbedtls_ssl_context *context, int result, const struct trust *trust,
                        struct error *error)
{
    if (result == 0 || result == MBEDTLS_ERR_SSL_PEER_CLOSE_NOTIFY) {
        explain(error, "the broker has hung up", NULL);
        return false;
    }
    if (tls_errors_is_about_version(context, result)) {
        if (TARRY_WITH_TLS_1_2)
            explain(error, "the broker speaks neither TLS 1.2 nor TLS 1.3",
                    "turn one of them on there");
        else
            explain(error, "the broker does not speak TLS 1.3, and this build leaves out TLS 1.2",
                    "turn TLS 1.3 on there");
        return true;
    }
    int alert = alert_of(context, result);
    if (alert != NO_ALERT) {
        explain_alert(context, alert, error);
        return alert != MBEDTLS_SSL_ALERT_MSG_INTERNAL_ERROR;
    }
    if (result == MBEDTLS_ERR_SSL_INVALID_RECORD) {
        error_set(error, ERROR_WRONG_PORT, "the answer is not TLS: is this a port for amqp://?");
        return false;
    }
    if (explain_certificate(context, result, trust, error))
        return true;
    error_set(error, ERROR_UNAVAILABLE, "TLS has failed, with Mbed TLS error -0x%04X",
              (unsigned)-result);
    return false;
}
