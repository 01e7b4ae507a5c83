#include "net/credentials.h"

#include "base/binary.h"
#include "base/text.h"
#include "net/trust.h"
#include "platform/file.h"
#include "platform/random.h"

#include <mbedtls/oid.h>
#include <mbedtls/platform_util.h>
#include <mbedtls/ssl.h>
#include <psa/crypto.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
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
    uint32_t checksum; /* of both files */
    char common_name[MESSAGE_MAX_NAME_BYTES + 1];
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

static bool read_secret(const char *key, const char *path, struct buffer *text, struct error *error)
{
    if (!file_read(path, MAX_FILE_BYTES, text))
        return FAIL_ERRNO(error, ERROR_CONFIG, "cannot read %s %s", key, path);
    return true;
}

static void forget(struct buffer *secret)
{
    mbedtls_platform_zeroize(secret->data, secret->size);
    buffer_free(secret);
}

static bool parse_password(struct span text, struct buffer *password, struct error *error)
{
    if (text_is_utf16(text))
        return FAIL(error, ERROR_CONFIG, "it is saved as UTF-16; save it as UTF-8");
    text = text_without_bom(text);
    while (text.size && (text.data[text.size - 1] == '\n' || text.data[text.size - 1] == '\r'))
        text.size--;
    if (!text.size || text.size > MAX_PASSWORD_BYTES || strcspn(text.data, "\r\n") != text.size)
        return FAIL(error, ERROR_CONFIG, "it must hold one line of 1 to %d bytes",
                    MAX_PASSWORD_BYTES);
    buffer_printf(password, "%.*s%c", SPAN_ARGS(text), '\0');
    if (password->failed)
        return FAIL_MEMORY(error);
    return true;
}

static bool load_password(struct credentials *credentials, const struct broker_settings *settings,
                          struct error *error)
{
    const char *path = settings->password_file;
    struct buffer text = {0};
    struct buffer password = {0};
    bool loaded = read_secret("password_file", path, &text, error);
    if (loaded && !parse_password(buffer_span(&text), &password, error))
        loaded = FAIL_WITHIN(error, "password_file %s", path);
    forget(&text);
    forget(loaded ? &credentials->password : &password);
    if (loaded)
        credentials->password = password;
    return loaded;
}

/* Mbed TLS takes text for PEM only if its NUL is counted. */
static size_t size_for_parsing(struct span text)
{
    return text.size + (strstr(text.data, "-----BEGIN ") ? 1 : 0);
}

static bool parse_chain(struct client_identity *identity, struct span text, struct error *error)
{
    mbedtls_x509_crt *chain = &identity->chain;
    if (mbedtls_x509_crt_parse(chain, (const unsigned char *)text.data, size_for_parsing(text)))
        return FAIL(error, ERROR_CONFIG, "it is not a chain of RSA or ECDSA certificates");
    size_t size_bytes = CHAIN_OVERHEAD_BYTES;
    for (const mbedtls_x509_crt *certificate = chain; certificate; certificate = certificate->next)
        size_bytes += certificate->raw.len;
    if (size_bytes > MBEDTLS_SSL_OUT_CONTENT_LEN)
        return FAIL(error, ERROR_CONFIG, "the chain is larger than %d bytes; leave the root out",
                    MBEDTLS_SSL_OUT_CONTENT_LEN - CHAIN_OVERHEAD_BYTES);

    for (const mbedtls_x509_name *part = &chain->subject; part; part = part->next)
        if (MBEDTLS_OID_CMP(MBEDTLS_OID_AT_CN, &part->oid) == 0 &&
            part->val.len <= MESSAGE_MAX_NAME_BYTES)
            snprintf(identity->common_name, sizeof identity->common_name, "%.*s",
                     (int)part->val.len, part->val.p);
    return true;
}

static bool parse_key(struct client_identity *identity, struct span text, struct error *error)
{
    if (strstr(text.data, "ENCRYPTED"))
        return FAIL(error, ERROR_CONFIG, "the key is encrypted, and nobody is there to unlock it");
    if (mbedtls_pk_parse_key(&identity->key, (const unsigned char *)text.data,
                             size_for_parsing(text), NULL, 0, fill_at_once, NULL))
        return FAIL(error, ERROR_CONFIG, "it is not an RSA or ECDSA private key");
    if (mbedtls_pk_check_pair(&identity->chain.pk, &identity->key, fill_at_once, NULL) != 0)
        return FAIL(error, ERROR_CONFIG,
                    "the key does not belong to the first certificate in cert_file");
    return true;
}

static void free_identity(struct client_identity *identity)
{
    if (!identity)
        return;
    mbedtls_x509_crt_free(&identity->chain);
    mbedtls_pk_free(&identity->key);
    free(identity);
}

static bool replace_identity(struct credentials *credentials,
                             const struct broker_settings *settings, struct span chain,
                             struct span key, struct error *error)
{
    /* Checking a key costs a board as much as a part of the handshake. */
    uint32_t checksum = binary_crc32(binary_crc32(0, chain), key);
    if (credentials->identity && credentials->identity->checksum == checksum)
        return true;

    struct client_identity *identity = calloc(1, sizeof *identity);
    if (!identity)
        return FAIL_MEMORY(error);
    mbedtls_x509_crt_init(&identity->chain);
    mbedtls_pk_init(&identity->key);
    identity->checksum = checksum;
    bool is_valid = true;
    if (!parse_chain(identity, chain, error))
        is_valid = FAIL_WITHIN(error, "cert_file %s", settings->cert_file);
    else if (!parse_key(identity, key, error))
        is_valid = FAIL_WITHIN(error, "key_file %s", settings->key_file);
    free_identity(is_valid ? credentials->identity : identity);
    if (is_valid)
        credentials->identity = identity;
    return is_valid;
}

static bool load_identity(struct credentials *credentials, const struct broker_settings *settings,
                          struct error *error)
{
    struct buffer chain = {0};
    struct buffer key = {0};
    bool is_loaded = read_secret("cert_file", settings->cert_file, &chain, error);
    if (is_loaded)
        is_loaded = read_secret("key_file", settings->key_file, &key, error);
    if (is_loaded)
        is_loaded =
            replace_identity(credentials, settings, buffer_span(&chain), buffer_span(&key), error);
    /* The chain is wiped too, because both may be one file. */
    forget(&chain);
    forget(&key);
    return is_loaded;
}

static bool load_tls(struct credentials *credentials, const struct broker_settings *settings,
                     struct error *error)
{
    bool needed = false;
    for (size_t i = 0; i < settings->urls.count; i++)
        needed |= settings->urls.items[i].tls;
    if (!needed)
        return true;
    if (psa_crypto_init() != PSA_SUCCESS)
        return FAIL(error, ERROR_INTERNAL, "cannot start Mbed TLS");
    if (!trust_check_file(settings->ca_file, error))
        return false;
    if (!settings->cert_file)
        return true;
    return load_identity(credentials, settings, error);
}

/* NULL if there is no certificate, or it has no CN. */
static const char *common_name(const struct credentials *credentials)
{
    const struct client_identity *identity = credentials->identity;
    return identity && *identity->common_name ? identity->common_name : NULL;
}

bool credentials_load(struct credentials *credentials, struct config *config, struct error *error)
{
    *credentials = (struct credentials){0};
    if (!load_tls(credentials, &config->broker, error))
        return false;
    if (config->broker.password_file && !load_password(credentials, &config->broker, error))
        return false;
    if (common_name(credentials))
        return config_identify(config, common_name(credentials), error);
    char host_name[MESSAGE_MAX_NAME_BYTES + 1] = "";
    gethostname(host_name, sizeof host_name - 1);
    return config_identify(config, host_name, error);
}

/* Reading a pipe or a device a second time could wait for ever. */
static bool can_read_again(const char *path)
{
    return !path || !file_is_special(path);
}

bool credentials_reload(struct credentials *credentials, struct config *config, struct error *error)
{
    *credentials = (struct credentials){0};
    const struct broker_settings *settings = &config->broker;
    const char *const paths[] = {settings->password_file, settings->cert_file, settings->key_file};
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        if (!can_read_again(paths[i]))
            return FAIL(error, ERROR_CONFIG, "%s is not a regular file", paths[i]);
    return credentials_load(credentials, config, error);
}

bool credentials_refresh(struct credentials *credentials, const struct broker_settings *settings,
                         struct error *error)
{
    bool is_fresh = true;
    if (settings->password_file && can_read_again(settings->password_file) &&
        !load_password(credentials, settings, error))
        is_fresh = FAIL_WITHIN(error, "the old password stays");
    if (credentials->identity && can_read_again(settings->cert_file) &&
        can_read_again(settings->key_file) && !load_identity(credentials, settings, error))
        is_fresh = FAIL_WITHIN(error, "the old certificate stays");
    return is_fresh;
}

uint32_t credentials_stamp(const struct broker_settings *settings)
{
    const char *const paths[] = {settings->password_file, settings->cert_file, settings->key_file,
                                 settings->ca_file};
    uint32_t stamp = 0;
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        struct stat file;
        if (!paths[i] || stat(paths[i], &file) != 0 || !S_ISREG(file.st_mode))
            continue;
        const uint64_t facts[] = {file.st_ino, (uint64_t)file.st_size,
                                  (uint64_t)file.st_ctim.tv_sec, (uint64_t)file.st_ctim.tv_nsec};
        stamp = binary_crc32(stamp, (struct span){(const char *)facts, sizeof facts});
    }
    return stamp;
}

void credentials_free(struct credentials *credentials)
{
    free_identity(credentials->identity);
    credentials->identity = NULL;
    forget(&credentials->password);
}

bool credentials_equip(const struct credentials *credentials, struct mbedtls_ssl_config *tls)
{
    struct client_identity *identity = credentials->identity;
    mbedtls_ssl_conf_rng(tls, fill_secret, NULL);
    if (!identity)
        return true;
    return mbedtls_ssl_conf_own_cert(tls, &identity->chain, &identity->key) == 0;
}

const char *credentials_user(const struct credentials *credentials,
                             const struct broker_settings *settings, const struct url *url)
{
    if (settings->user_id)
        return settings->user_id;
    if (url->user)
        return url->user;
    return credentials->identity ? common_name(credentials) : "guest";
}
