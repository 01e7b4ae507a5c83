#include "link/trust.h"

#include "base/buffer.h"
#include "platform/clock.h"
#include "platform/file.h"

#include <arpa/inet.h>
#include <mbedtls/base64.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define PEM_BEGIN "-----BEGIN CERTIFICATE-----"
#define PEM_END "-----END CERTIFICATE-----"

enum {
    MAX_PEM_BYTES = 16 * 1024,
};

struct scan {
    int fd;
    struct buffer text;
    struct buffer der;
    bool failed;
};

static const char *find(const struct buffer *text, size_t from, const char *mark)
{
    return text->data ? span_find(span_after(buffer_span(text), from), span_of(mark)) : NULL;
}

static bool decode(struct scan *scan, char *start, const char *end)
{
    /* Mbed TLS takes no indentation. */
    size_t size = 0;
    for (const char *at = start; at < end; at++)
        if (*at > ' ')
            start[size++] = *at;
    buffer_clear(&scan->der);
    char *room = buffer_room(&scan->der, size);
    return room && mbedtls_base64_decode((unsigned char *)room, size, &scan->der.size,
                                         (const unsigned char *)start, size) == 0;
}

/* Puts the file's next certificate in `scan->der`. */
static bool next_certificate(struct scan *scan)
{
    for (;;) {
        const char *begin = find(&scan->text, 0, PEM_BEGIN);
        size_t start = begin ? (size_t)(begin - scan->text.data) + strlen(PEM_BEGIN) : 0;
        const char *end = begin ? find(&scan->text, start, PEM_END) : NULL;
        if (end) {
            bool decoded = decode(scan, scan->text.data + start, end);
            buffer_drop_front(&scan->text, (size_t)(end - scan->text.data));
            if (decoded)
                return true;
            continue;
        }
        if (scan->text.size > (begin ? MAX_PEM_BYTES : strlen(PEM_BEGIN)))
            buffer_drop_front(&scan->text, scan->text.size - strlen(PEM_BEGIN));
        ssize_t got = file_read_some(scan->fd, 2048, &scan->text);
        scan->failed = got < 0;
        if (got <= 0)
            return false;
    }
}

/* Parses into `found` the certificates that contain `wanted`, or the first if that is empty. */
static bool collect(const char *ca_file, const mbedtls_x509_buf *wanted, mbedtls_x509_crt *found,
                    struct error *error)
{
    struct scan scan = {.fd = file_open(ca_file)};
    while (scan.fd >= 0 && (wanted->len || !found->version) && next_certificate(&scan))
        if (!wanted->len ||
            span_find(buffer_span(&scan.der), (struct span){(const char *)wanted->p, wanted->len}))
            (void)mbedtls_x509_crt_parse_der(found, (unsigned char *)scan.der.data, scan.der.size);
    bool read = (scan.fd >= 0 && !scan.failed) ||
                FAIL_ERRNO(error, EX_CONFIG, "cannot read ca_file %s", ca_file);
    file_close(&scan.fd);
    buffer_free(&scan.text);
    buffer_free(&scan.der);
    return read;
}

bool trust_check_file(const char *ca_file, struct error *error)
{
    mbedtls_x509_crt first;
    mbedtls_x509_crt_init(&first);
    bool usable = collect(ca_file, &(mbedtls_x509_buf){0}, &first, error) &&
                  (first.version ||
                   FAIL(error, EX_CONFIG,
                        "ca_file %s holds no RSA or ECDSA certificate in PEM form", ca_file));
    mbedtls_x509_crt_free(&first);
    return usable;
}

int trust_find_issuers(void *context, const mbedtls_x509_crt *child, mbedtls_x509_crt **issuers)
{
    struct trust *trust = context;
    /* Mbed TLS frees it. */
    mbedtls_x509_crt *found = calloc(1, sizeof *found);
    if (!found)
        return MBEDTLS_ERR_X509_ALLOC_FAILED;
    collect(trust->ca_file, &child->issuer_raw, found, &trust->failure);
    if (!found->version) {
        mbedtls_x509_crt_free(found);
        free(found);
        found = NULL;
    }
    *issuers = found;
    return 0;
}

/* With the issuer callback, Mbed TLS forgets that a certificate in the file is trusted itself. */
static bool is_pinned(struct trust *trust, const mbedtls_x509_crt *certificate)
{
    mbedtls_x509_crt found;
    mbedtls_x509_crt_init(&found);
    collect(trust->ca_file, &certificate->raw, &found, &trust->failure);
    bool pinned = found.raw.len == certificate->raw.len;
    mbedtls_x509_crt_free(&found);
    return pinned;
}

/* Returns the size of the address that `host` spells, or 0. */
static size_t parse_address(const char *host, unsigned char address[16])
{
    char unscoped[INET6_ADDRSTRLEN] = "";
    size_t size = strcspn(host, "%");
    if (size < sizeof unscoped)
        memcpy(unscoped, host, size);
    if (inet_pton(AF_INET, unscoped, address) == 1)
        return 4;
    return inet_pton(AF_INET6, unscoped, address) == 1 ? 16 : 0;
}

const char *trust_server_name(const char *host)
{
    unsigned char address[16];
    return parse_address(host, address) ? NULL : host;
}

static bool names_address(const mbedtls_x509_crt *certificate, const char *host)
{
    unsigned char address[16];
    size_t size = parse_address(host, address);
    for (const mbedtls_x509_sequence *name = &certificate->subject_alt_names; name;
         name = name->next)
        if ((name->buf.tag & MBEDTLS_ASN1_TAG_VALUE_MASK) == MBEDTLS_X509_SAN_IP_ADDRESS &&
            name->buf.len == size && memcmp(name->buf.p, address, size) == 0)
            return true;
    return false;
}

static void explain_dates(struct trust *trust, const char *which, const char *verdict,
                          const mbedtls_x509_time *date)
{
    time_t now = (time_t)(clock_wall_ms() / 1000);
    struct tm today = {0};
    gmtime_r(&now, &today);
    error_set(&trust->failure, EX_UNAVAILABLE,
              "%s %s %04d-%02d-%02d, and this device's clock says %04d-%02d-%02d", which, verdict,
              date->year, date->mon, date->day, today.tm_year + 1900, today.tm_mon + 1,
              today.tm_mday);
}

static void explain(struct trust *trust, const mbedtls_x509_crt *certificate, int depth,
                    uint32_t flags)
{
    const char *which =
        depth ? "a CA certificate in the broker's chain" : "the broker's certificate";
    struct error *failure = &trust->failure;
    if (flags & (MBEDTLS_X509_BADCERT_BAD_MD | MBEDTLS_X509_BADCERT_BAD_KEY))
        error_set(failure, EX_UNAVAILABLE, "%s has a weak key or signature", which);
    else if (flags & MBEDTLS_X509_BADCERT_NOT_TRUSTED)
        error_set(failure, EX_UNAVAILABLE,
                  "the broker's certificate is not trusted: no CA in %s signed it", trust->ca_file);
    else if (flags & MBEDTLS_X509_BADCERT_CN_MISMATCH)
        error_set(failure, EX_UNAVAILABLE, "%s is for another host name than %s", which,
                  trust->host);
    else if (flags & MBEDTLS_X509_BADCERT_EXPIRED)
        explain_dates(trust, which, "expired on", &certificate->valid_to);
    else if (flags & MBEDTLS_X509_BADCERT_FUTURE)
        explain_dates(trust, which, "is not yet valid: it starts on", &certificate->valid_from);
    else
        error_set(failure, EX_UNAVAILABLE, "%s is not made for a TLS server", which);
}

int trust_verify(void *context, mbedtls_x509_crt *certificate, int depth, uint32_t *flags)
{
    struct trust *trust = context;
    if (depth == 0 && *flags & MBEDTLS_X509_BADCERT_NOT_TRUSTED && is_pinned(trust, certificate))
        *flags &= ~(uint32_t)MBEDTLS_X509_BADCERT_NOT_TRUSTED;
    if (depth == 0 && !trust_server_name(trust->host) && !names_address(certificate, trust->host))
        *flags |= MBEDTLS_X509_BADCERT_CN_MISMATCH;
    if (*flags && !trust->failure.code)
        explain(trust, certificate, depth, *flags);
    return 0;
}
