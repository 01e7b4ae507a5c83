#include "net/mbedtls/certificate_errors.h"

#include "net/mbedtls/ca_file.h"
#include "platform/clock.h"

#include <mbedtls/oid.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#define NOT_TRUSTED "the broker's certificate is not trusted: "
#define EXPLAIN(error, hint, ...)                                                                  \
    ((void)FAIL_WITH_HINT(error, ERROR_UNAVAILABLE, hint, __VA_ARGS__))
#define OID_SPAN(oid) ((struct span){oid, MBEDTLS_OID_SIZE(oid)})

enum {
    SHOWN_NAME_BYTES = 64,
    /* Mbed TLS adds two error codes together. These bits hold the one from X.509 or PK. */
    HIGH_LEVEL_BITS = 0x7F80,
};

static const char use_other_algorithms[] =
    "issue it again with " NAMES_OF_HASHES ", and keys of " NAMES_OF_KEYS;
static const char add_the_ca[] = "put the CA that signed the broker's certificate in ca_file";

static struct span span_of_buffer(const mbedtls_x509_buf *buffer)
{
    return (struct span){(const char *)buffer->p, buffer->len};
}

const char *certificate_errors_name_at(int depth)
{
    return depth ? "a CA certificate in the broker's chain" : "the broker's certificate";
}

/* Mbed TLS calls this for each extension that it does not know, and stops at the first that is
 * critical. */
static int note_extension(void *context, const mbedtls_x509_crt *certificate,
                          const mbedtls_x509_buf *oid, int is_critical, const unsigned char *value,
                          const unsigned char *end)
{
    (void)certificate;
    (void)value;
    (void)end;
    if (is_critical)
        *(mbedtls_x509_buf *)context = *oid;
    return MBEDTLS_ERR_X509_FEATURE_UNAVAILABLE;
}

static const char *extension_name(const mbedtls_x509_buf *oid)
{
    struct span bytes = span_of_buffer(oid);
    if (span_equals(bytes, OID_SPAN(MBEDTLS_OID_NAME_CONSTRAINTS)))
        return " (name constraints)";
    if (span_equals(bytes, OID_SPAN(MBEDTLS_OID_CERTIFICATE_POLICIES)))
        return " (certificate policies)";
    if (span_equals(bytes, OID_SPAN(MBEDTLS_OID_POLICY_CONSTRAINTS)))
        return " (policy constraints)";
    return "";
}

bool certificate_errors_explain_unreadable(struct span der, const char *name, struct error *error)
{
    mbedtls_x509_buf extension = {0};
    mbedtls_x509_crt certificate;
    mbedtls_x509_crt_init(&certificate);
    int result = mbedtls_x509_crt_parse_der_with_ext_cb(
        &certificate, (const unsigned char *)der.data, der.size, false, note_extension, &extension);
    mbedtls_x509_crt_free(&certificate);
    if (result == 0)
        return false;

    int kind = -(-result & HIGH_LEVEL_BITS);
    char number[48] = "";
    if (extension.len && mbedtls_oid_get_numeric_string(number, sizeof number, &extension) > 0)
        EXPLAIN(error, "issue it again without that extension, or with it not marked critical",
                "%s has the critical extension %s%s, which Mbed TLS cannot enforce", name, number,
                extension_name(&extension));
    else if (kind == MBEDTLS_ERR_X509_UNKNOWN_SIG_ALG)
        EXPLAIN(error, use_other_algorithms,
                "%s has a signature that tarry cannot verify, such as %s", name,
                HAS_ALL_KEYS ? "Ed25519, MD5 or SHA-224" : "one by " NAMES_OF_UNKNOWN_KEYS);
    else if (kind == MBEDTLS_ERR_PK_UNKNOWN_PK_ALG || kind == MBEDTLS_ERR_PK_UNKNOWN_NAMED_CURVE ||
             kind == MBEDTLS_ERR_PK_KEY_INVALID_FORMAT)
        EXPLAIN(error, use_other_algorithms,
                "%s has a kind of key that tarry cannot use, such as %s", name,
                HAS_ALL_KEYS
                    ? "Ed25519, RSA-PSS, or a curve that is unknown or not given by its name"
                    : NAMES_OF_UNKNOWN_KEYS);
    else
        EXPLAIN(error, "issue it again with another tool",
                "%s is malformed: Mbed TLS error -0x%04X", name, (unsigned)-result);
    return true;
}

void certificate_errors_explain_file(const char *ca_file, struct error *error)
{
    struct ca_file file;
    struct span der;
    ca_file_open(&file, ca_file);
    if (EXPLAINS_UNREADABLE && ca_file_next(&file, NULL, &der) &&
        certificate_errors_explain_unreadable(der, "its certificate", error))
        error_prefix(error, "ca_file %s", ca_file);
    else if (file.has_skipped_distrusted)
        EXPLAIN(error, add_the_ca, "ca_file %s marks its certificates as not trusted for servers",
                ca_file);
    else
        EXPLAIN(error,
                "save it as ASCII text with BEGIN CERTIFICATE lines; a binary .cer file or a .p7b "
                "has to be converted to that",
                "ca_file %s holds no " NAMES_OF_KEY_TYPES " certificate in PEM form", ca_file);
    ca_file_close(&file, error);
    error->kind = ERROR_CONFIG;
}

/* Whether two names read the same, however they are encoded. */
static bool names_look_alike(const mbedtls_x509_name *one, const mbedtls_x509_name *other)
{
    while (one && other) {
        size_t size = one->val.len;
        if (size != other->val.len)
            return false;
        if (size && strncasecmp((const char *)one->val.p, (const char *)other->val.p, size) != 0)
            return false;
        one = one->next;
        other = other->next;
    }
    return !one && !other;
}

/* Returns the name's CN, or else its last part. */
static struct span short_name(const mbedtls_x509_name *name)
{
    while (name->next && MBEDTLS_OID_CMP(MBEDTLS_OID_AT_CN, &name->oid) != 0)
        name = name->next;
    return span_at_most(span_of_buffer(&name->val), SHOWN_NAME_BYTES);
}

/* Explains why Mbed TLS did not accept `issuer`, although it has the right name. */
static void explain_issuer(const struct certificate_refusal *refusal,
                           const mbedtls_x509_crt *issuer, struct error *error)
{
    struct span name = short_name(&issuer->subject);
    int most_depth = issuer->MBEDTLS_PRIVATE(max_pathlen);
    bool may_sign = mbedtls_x509_crt_get_ca_istrue(issuer) == 1 &&
                    mbedtls_x509_crt_check_key_usage(issuer, MBEDTLS_X509_KU_KEY_CERT_SIGN) == 0;
    if (issuer->version >= 3 && !may_sign)
        EXPLAIN(error, "issue that again with CA:TRUE in its basic constraints, and keyCertSign",
                NOT_TRUSTED "'%.*s' is not marked as a CA", SPAN_ARGS(name));
    else if (most_depth && most_depth <= refusal->depth)
        EXPLAIN(error, "issue that CA again with a longer path length",
                NOT_TRUSTED "'%.*s' allows fewer CAs below it", SPAN_ARGS(name));
    else if (!span_equals(span_of_buffer(&issuer->subject_raw),
                          span_of_buffer(&refusal->certificate->issuer_raw)))
        EXPLAIN(error, "use the CA certificate that it was issued under, or issue it again",
                NOT_TRUSTED "the name of the CA '%.*s' is encoded in two ways", SPAN_ARGS(name));
    else
        EXPLAIN(error, add_the_ca,
                NOT_TRUSTED "the CA '%.*s' has another key than the one that signed",
                SPAN_ARGS(name));
}

static bool explain_by_chain(const struct certificate_refusal *refusal,
                             const mbedtls_x509_crt *chain, struct error *error)
{
    bool is_before = true;
    for (const mbedtls_x509_crt *sent = chain; sent; sent = sent->next) {
        if (sent == refusal->certificate)
            is_before = false;
        /* A root counts only from the file. */
        if (names_look_alike(&sent->subject, &sent->issuer) ||
            !names_look_alike(&sent->subject, &refusal->certificate->issuer))
            continue;
        if (is_before)
            EXPLAIN(error,
                    "have the broker send each certificate before the one that signed it, or add "
                    "its intermediate CAs to ca_file",
                    "the broker's certificate chain is out of order: '%.*s' comes too early",
                    SPAN_ARGS(short_name(&sent->subject)));
        else
            explain_issuer(refusal, sent, error);
        return true;
    }
    return false;
}

static bool explain_by_file(const struct certificate_refusal *refusal, const char *ca_file,
                            struct error *error)
{
    const mbedtls_x509_name *issuer = &refusal->certificate->issuer;
    struct ca_file file;
    ca_file_open(&file, ca_file);
    bool is_explained = false;
    struct span der;
    while (!is_explained && ca_file_next(&file, issuer, &der)) {
        mbedtls_x509_crt candidate;
        mbedtls_x509_crt_init(&candidate);
        if (mbedtls_x509_crt_parse_der(&candidate, (const unsigned char *)der.data, der.size)) {
            is_explained = certificate_errors_explain_unreadable(
                der, "the certificate of the broker's CA in ca_file", error);
        } else if (TARRY_WITH_CERTIFICATE_DETAILS && names_look_alike(&candidate.subject, issuer)) {
            explain_issuer(refusal, &candidate, error);
            is_explained = true;
        }
        mbedtls_x509_crt_free(&candidate);
    }
    if (!is_explained && file.has_skipped_distrusted) {
        EXPLAIN(error, "add that CA to ca_file as a plain certificate, if you do trust it",
                NOT_TRUSTED "ca_file marks '%.*s' as not trusted for servers",
                SPAN_ARGS(short_name(issuer)));
        is_explained = true;
    }
    ca_file_close(&file, &(struct error){0});
    return is_explained;
}

static void explain_untrusted(const struct certificate_refusal *refusal,
                              const mbedtls_x509_crt *chain, const char *ca_file,
                              struct error *error)
{
    if (TARRY_WITH_CERTIFICATE_DETAILS && explain_by_chain(refusal, chain, error))
        return;
    if (EXPLAINS_UNREADABLE && explain_by_file(refusal, ca_file, error))
        return;
    EXPLAIN(error,
            "put that CA in ca_file, or if it is an intermediate one, have the broker send it",
            NOT_TRUSTED "no CA in %s signed it, and its chain ends at the CA '%.*s'", ca_file,
            SPAN_ARGS(short_name(&refusal->certificate->issuer)));
}

static void explain_host(const mbedtls_x509_crt *certificate, const char *host, struct error *error)
{
    bool has_names = mbedtls_x509_crt_has_ext_type(certificate, MBEDTLS_X509_EXT_SUBJECT_ALT_NAME);
    struct span name = short_name(&certificate->subject);
    for (const mbedtls_x509_sequence *entry = &certificate->subject_alt_names; has_names && entry;
         entry = entry->next) {
        if ((entry->buf.tag & MBEDTLS_ASN1_TAG_VALUE_MASK) == MBEDTLS_X509_SAN_DNS_NAME) {
            name = span_at_most(span_of_buffer(&entry->buf), SHOWN_NAME_BYTES);
            break;
        }
    }
    if (span_is(name, host))
        EXPLAIN(error, "issue it again with that subject alternative name, of the type DNS or IP",
                "the broker's certificate names %s, but not as a subject alternative name of the "
                "right type",
                host);
    else
        EXPLAIN(error, "set [broker] server_name to a name that it has, or issue it again",
                "the broker's certificate is for another host name than %s, such as '%.*s'", host,
                SPAN_ARGS(name));
}

static void explain_dates(const char *name, const char *verdict, const mbedtls_x509_time *date,
                          struct error *error)
{
    time_t now = (time_t)(clock_wall_ms() / 1000);
    struct tm today = {0};
    gmtime_r(&now, &today);
    EXPLAIN(error, "set this device's clock, or renew the certificate",
            "%s %s %04d-%02d-%02d, and this device's clock says %04d-%02d-%02d", name, verdict,
            date->year, date->mon, date->day, today.tm_year + 1900, today.tm_mon + 1,
            today.tm_mday);
}

void certificate_errors_explain_refusal(const struct certificate_refusal *refusal,
                                        const mbedtls_x509_crt *chain, const char *ca_file,
                                        const char *host, struct error *error)
{
    const mbedtls_x509_crt *certificate = refusal->certificate;
    const char *name = certificate_errors_name_at(refusal->depth);
    uint32_t flags = refusal->flags;
    /* The signature of a root is never verified, so a weak hash there is not the cause. */
    bool is_root = names_look_alike(&certificate->subject, &certificate->issuer) && refusal->depth;
    if (flags & MBEDTLS_X509_BADCERT_BAD_MD && !is_root)
        EXPLAIN(error, use_other_algorithms, "%s has a weak signature, such as SHA-1", name);
    else if (flags & MBEDTLS_X509_BADCERT_BAD_KEY)
        EXPLAIN(error, use_other_algorithms, "%s, or its CA, has a weak key", name);
    else if (flags & MBEDTLS_X509_BADCERT_NOT_TRUSTED)
        explain_untrusted(refusal, chain, ca_file, error);
    else if (flags & MBEDTLS_X509_BADCERT_CN_MISMATCH)
        explain_host(certificate, host, error);
    else if (flags & MBEDTLS_X509_BADCERT_EXPIRED)
        explain_dates(name, "expired on", &certificate->valid_to, error);
    else if (flags & MBEDTLS_X509_BADCERT_FUTURE)
        explain_dates(name, "is not yet valid: it starts on", &certificate->valid_from, error);
    else
        EXPLAIN(error, use_other_algorithms, "%s uses an algorithm that tarry refuses", name);
}
