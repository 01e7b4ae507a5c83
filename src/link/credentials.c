#include "link/credentials.h"

#include "base/text.h"
#include "link/trust.h"
#include "platform/file.h"
#include "platform/random.h"

#include <mbedtls/oid.h>
#include <mbedtls/platform_util.h>
#include <mbedtls/ssl.h>
#include <psa/crypto.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_FILE_BYTES = 64 * 1024,
    MAX_PASSWORD_BYTES = 4096,
    /* What a handshake message spends on anything but the certificates themselves. */
    CHAIN_OVERHEAD_BYTES = 300,
};

struct client_identity {
    mbedtls_x509_crt chain;
    mbedtls_pk_context key;
};

static int fill_secret(void *context, unsigned char *output, size_t size)
{
    (void)context;
    return random_fill_secret(output, size) ? 0 : MBEDTLS_ERR_SSL_NO_RNG;
}

/* For blinding while a key is checked at start, which must not wait for the kernel's pool. */
static int fill_at_once(void *context, unsigned char *output, size_t size)
{
    (void)context;
    random_fill(output, size);
    return 0;
}

psa_status_t mbedtls_psa_external_get_random(mbedtls_psa_external_random_context_t *context,
                                             uint8_t *output, size_t output_size,
                                             size_t *output_length)
{
    *output_length = output_size;
    return fill_secret(context, output, output_size) ? PSA_ERROR_INSUFFICIENT_ENTROPY : PSA_SUCCESS;
}

typedef bool (*file_parser)(struct credentials *credentials, struct span text, struct error *error);

static bool load_file(struct credentials *credentials, const char *key, const char *path,
                      file_parser parse, struct error *error)
{
    struct buffer text = {0};
    bool loaded = file_read(path, MAX_FILE_BYTES, &text)
                      ? parse(credentials, buffer_span(&text), error) ||
                            FAIL_WITHIN(error, "%s %s", key, path)
                      : FAIL_ERRNO(error, EX_CONFIG, "cannot read %s %s", key, path);
    mbedtls_platform_zeroize(text.data, text.size);
    buffer_free(&text);
    return loaded;
}

static bool parse_password(struct credentials *credentials, struct span text, struct error *error)
{
    if (text_is_utf16(text))
        return FAIL(error, EX_CONFIG, "it is saved as UTF-16; save it as UTF-8");
    text = text_without_bom(text);
    while (text.size && (text.data[text.size - 1] == '\n' || text.data[text.size - 1] == '\r'))
        text.size--;
    if (!text.size || text.size > MAX_PASSWORD_BYTES || strcspn(text.data, "\r\n") != text.size)
        return FAIL(error, EX_CONFIG, "it must hold one line of 1 to %d bytes", MAX_PASSWORD_BYTES);
    credentials->password = config_printf(&credentials->config, "%.*s", SPAN_ARGS(text));
    return true;
}

/* Mbed TLS takes text for PEM only if its NUL is counted. */
static size_t size_for_parsing(struct span text)
{
    return text.size + (strstr(text.data, "-----BEGIN ") ? 1 : 0);
}

static bool parse_chain(struct credentials *credentials, struct span text, struct error *error)
{
    mbedtls_x509_crt *chain = &credentials->identity->chain;
    if (mbedtls_x509_crt_parse(chain, (const unsigned char *)text.data, size_for_parsing(text)))
        return FAIL(error, EX_CONFIG, "it is not a chain of RSA or ECDSA certificates");
    size_t size_bytes = CHAIN_OVERHEAD_BYTES;
    for (const mbedtls_x509_crt *certificate = chain; certificate; certificate = certificate->next)
        size_bytes += certificate->raw.len;
    if (size_bytes > MBEDTLS_SSL_OUT_CONTENT_LEN)
        return FAIL(error, EX_CONFIG, "the chain is larger than %d bytes; leave the root out",
                    MBEDTLS_SSL_OUT_CONTENT_LEN - CHAIN_OVERHEAD_BYTES);

    for (const mbedtls_x509_name *part = &chain->subject; part; part = part->next)
        if (MBEDTLS_OID_CMP(MBEDTLS_OID_AT_CN, &part->oid) == 0 &&
            part->val.len <= MESSAGE_MAX_NAME_BYTES)
            credentials->common_name =
                config_printf(&credentials->config, "%.*s", (int)part->val.len, part->val.p);
    return true;
}

static bool parse_key(struct credentials *credentials, struct span text, struct error *error)
{
    struct client_identity *identity = credentials->identity;
    if (strstr(text.data, "ENCRYPTED"))
        return FAIL(error, EX_CONFIG, "the key is encrypted, and nobody is there to unlock it");
    if (mbedtls_pk_parse_key(&identity->key, (const unsigned char *)text.data,
                             size_for_parsing(text), NULL, 0, fill_at_once, NULL))
        return FAIL(error, EX_CONFIG, "it is not an RSA or ECDSA private key");
    return mbedtls_pk_check_pair(&identity->chain.pk, &identity->key, fill_at_once, NULL) == 0 ||
           FAIL(error, EX_CONFIG, "the key does not belong to the first certificate in cert_file");
}

static bool load_tls(struct credentials *credentials, struct error *error)
{
    struct config *config = &credentials->config;
    bool needed = false;
    for (size_t i = 0; i < config->urls.count; i++)
        needed |= config->urls.items[i].tls;
    if (!needed)
        return true;
    if (psa_crypto_init() != PSA_SUCCESS)
        return FAIL(error, EX_SOFTWARE, "cannot start Mbed TLS");
    if (!trust_check_file(config->ca_file, error))
        return false;
    if (!config->cert_file)
        return true;

    credentials->identity = config_allocate(config, sizeof *credentials->identity);
    mbedtls_x509_crt_init(&credentials->identity->chain);
    mbedtls_pk_init(&credentials->identity->key);
    return load_file(credentials, "cert_file", config->cert_file, parse_chain, error) &&
           load_file(credentials, "key_file", config->key_file, parse_key, error);
}

bool credentials_load(struct credentials *credentials, const char *config_path, struct error *error)
{
    *credentials = (struct credentials){0};
    struct config *config = &credentials->config;
    if (!config_load(config, config_path, CONFIG_FOR_BROKER, error) ||
        !load_tls(credentials, error))
        return false;
    if (config->password_file &&
        !load_file(credentials, "password_file", config->password_file, parse_password, error))
        return false;
    char host_name[MESSAGE_MAX_NAME_BYTES + 1] = "";
    gethostname(host_name, sizeof host_name - 1);
    return config_identify(config, credentials->common_name ? credentials->common_name : host_name,
                           error);
}

void credentials_free(struct credentials *credentials)
{
    if (credentials->identity) {
        mbedtls_x509_crt_free(&credentials->identity->chain);
        mbedtls_pk_free(&credentials->identity->key);
    }
    config_free(&credentials->config);
}

bool credentials_equip(const struct credentials *credentials, struct mbedtls_ssl_config *tls)
{
    struct client_identity *identity = credentials->identity;
    mbedtls_ssl_conf_rng(tls, fill_secret, NULL);
    return !identity || mbedtls_ssl_conf_own_cert(tls, &identity->chain, &identity->key) == 0;
}

const char *credentials_user(const struct credentials *credentials, const struct url *url)
{
    if (credentials->config.user_id)
        return credentials->config.user_id;
    if (url->user)
        return url->user;
    return credentials->identity ? credentials->common_name : "guest";
}
