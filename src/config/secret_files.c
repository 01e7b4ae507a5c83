#include "config/secret_files.h"

const char *config_secret_file(const struct config *config, enum secret secret)
{
    const char *const paths[SECRET_COUNT] = {
        [SECRET_CA] = config->broker.ca_file,
        [SECRET_CERT] = config->broker.cert_file,
        [SECRET_KEY] = config->broker.key_file,
        [SECRET_PASSWORD] = config->broker.password_file,
    };
    return paths[secret];
}

void config_replace_secret_file(struct config *config, enum secret secret, const char *path)
{
    struct broker_settings *broker = &config->broker;
    const char **const paths[SECRET_COUNT] = {
        [SECRET_CA] = &broker->ca_file,
        [SECRET_CERT] = &broker->cert_file,
        [SECRET_KEY] = &broker->key_file,
        [SECRET_PASSWORD] = &broker->password_file,
    };
    *paths[secret] = path;
    for (size_t i = 0; secret == SECRET_PASSWORD && i < broker->urls.count; i++)
        broker->urls.items[i].password = NULL;
}

void config_set_spare_password_file(struct config *config, size_t place, const char *path)
{
    config->broker.spare_password_files[place] = path;
}
