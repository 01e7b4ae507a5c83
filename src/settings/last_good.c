#include "settings/last_good.h"

#include "base/fields.h"
#include "net/credentials.h"
#include "platform/file.h"
#include "platform/folder.h"
#include "settings/settings_folder.h"
#include "store/whole_file.h"

#define CONFIGURATION_COPY "last-good"

enum {
    /* A larger ca_file is the system's own bundle. */
    MAX_SECRET_BYTES = 64 * 1024,
};

/* These numbers are stored. The record's body is the main file, and then the included one. */
enum tag {
    TAG_PATH = 1,
    TAG_MAIN_SIZE = 2,
};

static const char *const secret_copies[SECRET_COUNT] = {
    [SECRET_CA] = "last-ca",
    [SECRET_CERT] = "last-cert",
    [SECRET_KEY] = "last-key",
    [SECRET_PASSWORD] = "last-password",
};

static enum secret_rating rate_copy(const struct config *config, enum secret secret)
{
    struct config scratch = {.state_dir = config->state_dir};
    for (enum secret each = 0; each < SECRET_COUNT; each++)
        config_replace_secret_file(&scratch, each,
                                   settings_folder_path(&scratch, secret_copies[each]));
    enum secret_rating rating = credentials_rate_file(&scratch.broker, secret);
    config_free(&scratch);
    return rating;
}

static bool deserves_copy(const struct config *config, enum secret secret)
{
    enum secret_rating own = credentials_rate_file(&config->broker, secret);
    return own == SECRET_IS_GOOD || (own != SECRET_IS_UNUSABLE && own >= rate_copy(config, secret));
}

static bool save_texts(int folder, const struct config *config, const struct config_texts *texts)
{
    struct buffer record = {0};
    fields_add_text(&record, TAG_PATH, span_of(config->full_path));
    fields_add_number(&record, TAG_MAIN_SIZE, texts->main.size);
    fields_add_end(&record);
    buffer_add(&record, buffer_span(&texts->main));
    buffer_add(&record, buffer_span(&texts->included));
    whole_file_add_checksum(&record);
    errno = ENOMEM;
    bool is_saved = !record.failed &&
                    whole_file_update(folder, CONFIGURATION_COPY, buffer_span(&record), DISK_WRITE);
    buffer_free(&record);
    return is_saved;
}

/* Whoever keeps a secret in RAM, or hands it over through a pipe, does not want it on flash. */
static bool is_kept_off_flash(int folder, const char *path)
{
    if (!path)
        return false;
    int file = file_open_regular(path);
    bool is_off =
        file < 0 ? errno == FILE_NOT_REGULAR : folder_is_in_ram(file) && !folder_is_in_ram(folder);
    file_close(&file);
    return is_off;
}

static bool remove_copy(int folder, const char *name)
{
    return disk_size(folder, name) < 0 || disk_remove(folder, name);
}

static bool save_secret(int folder, const struct config *config, enum secret secret)
{
    const char *path = config_secret_file(config, secret);
    const char *name = secret_copies[secret];
    if (!path || is_kept_off_flash(folder, path))
        return remove_copy(folder, name);

    struct buffer contents = {0};
    struct buffer copy = {0};
    bool is_saved = true;
    whole_file_read(folder, name, &copy);
    if (!file_read(path, MAX_SECRET_BYTES, &contents))
        is_saved = errno != EFBIG || remove_copy(folder, name);
    else if (!span_equals(buffer_span(&contents), buffer_span(&copy)) &&
             deserves_copy(config, secret))
        is_saved = whole_file_write(folder, name, buffer_span(&contents), DISK_WRITE);
    buffer_wipe(&contents);
    buffer_wipe(&copy);
    return is_saved;
}

static bool save_configuration(int folder, const struct config *config,
                               const struct config_texts *texts)
{
    /* A URL in either file may hold a password. */
    if (is_kept_off_flash(folder, config->path) || is_kept_off_flash(folder, config->include))
        return remove_copy(folder, CONFIGURATION_COPY);
    return save_texts(folder, config, texts);
}

bool last_good_save(int folder, const struct config *config, const struct config_texts *texts,
                    struct error *error)
{
    bool is_saved = true;
    for (enum secret secret = 0; is_saved && secret < SECRET_COUNT; secret++)
        is_saved = save_secret(folder, config, secret);
    if (!is_saved || !save_configuration(folder, config, texts))
        return FAIL_ERRNO(error, ERROR_IO, "cannot keep a copy of the configuration");
    return true;
}

static bool split_record(struct span record, const char *full_path, struct config_texts *texts)
{
    struct fields fields;
    fields_read(&fields, record);
    if (!span_is(fields.values[TAG_PATH], full_path))
        return false;
    struct span main = span_at_most(fields.body, (size_t)fields_number(&fields, TAG_MAIN_SIZE, 4));
    buffer_add(&texts->main, main);
    buffer_add(&texts->included, span_after(fields.body, main.size));
    return !texts->main.failed && !texts->included.failed;
}

bool last_good_read(const char *path, struct config_texts *texts)
{
    struct config config;
    struct buffer record = {0};
    int folder = config_find_state_dir(&config, path) ? settings_folder_open(&config) : -1;
    bool is_read = folder >= 0 && whole_file_read_record(folder, CONFIGURATION_COPY, &record) &&
                   split_record(buffer_span(&record), config.full_path, texts);
    disk_close(&folder);
    buffer_free(&record);
    config_free(&config);
    return is_read;
}

static bool is_copy_better(const struct config *config, enum secret secret)
{
    if (!config_secret_file(config, secret))
        return false;
    enum secret_rating own = credentials_rate_file(&config->broker, secret);
    return own != SECRET_IS_GOOD && rate_copy(config, secret) > own;
}

bool last_good_mend_secrets(struct config *config, unsigned secrets)
{
    /* All are judged before any is replaced, since a certificate works only with its own key. */
    for (enum secret secret = 0; secret < SECRET_COUNT; secret++)
        if (secrets & 1U << secret && !is_copy_better(config, secret))
            secrets &= ~(1U << secret);
    for (enum secret secret = 0; secret < SECRET_COUNT; secret++)
        if (secrets & 1U << secret)
            config_replace_secret_file(config, secret,
                                       settings_folder_path(config, secret_copies[secret]));
    return secrets != 0;
}
