#include "settings/loader.h"

#include "config/reader.h"
#include "platform/disk.h"
#include "settings/last_good.h"
#include "settings/sender_view.h"
#include "settings/settings_folder.h"

#include <errno.h>

static bool lay_settings_over(struct config *config, const struct load_plan *plan,
                              const struct pushed *pushed, int folder, struct error *error)
{
    if (!pushed->in_force[PUSH_SETTINGS].made_ms || plan->skips_pushed_settings)
        return true;
    struct buffer text = {0};
    bool is_read =
        pushed_read_settings(pushed, folder, &text, error) &&
        reader_read_pushed(config, "pushed settings", buffer_span(&text),
                           plan->has_new_settings ? PUSHED_IS_NEW : PUSHED_IS_IN_FORCE, error);
    buffer_wipe(&text);
    return is_read;
}

static const char *path_of(struct config *config, enum push_part part,
                           const struct push_label *label)
{
    return settings_folder_path(config, pushed_part_file(part, label->made_ms).text);
}

static void name_pushed_secrets(struct config *config, const struct pushed *pushed)
{
    for (enum push_part part = PUSH_CA; part < PUSH_PART_COUNT; part++)
        if (pushed->in_force[part].made_ms)
            config_replace_secret_file(config, pushed_secret_of(part),
                                       path_of(config, part, &pushed->in_force[part]));
    if (pushed->key_number)
        config_replace_secret_file(
            config, SECRET_KEY,
            settings_folder_path(config, pushed_key_file(pushed->key_number).text));
    for (size_t place = 0; place < COUNT_OF(pushed->spares); place++)
        if (pushed->spares[place].made_ms)
            config_set_spare_password_file(config, place,
                                           path_of(config, PUSH_PASSWORD, &pushed->spares[place]));
}

static bool lay_pushed_over(struct loaded *loaded, const struct load_plan *plan,
                            struct error *error)
{
    struct config *config = &loaded->config;
    int folder = settings_folder_open(config);
    loaded->may_lack_pushed = folder < 0 && errno == EACCES;
    if (folder < 0 && !plan->pushed && (errno == EIO || errno == EUCLEAN))
        return FAIL_ERRNO(error, ERROR_IO, "cannot open the state folder %s", config->state_dir);
    struct pushed stored;
    const struct pushed *pushed = plan->pushed ? plan->pushed : &stored;
    bool is_laid = (plan->pushed || pushed_load(&stored, folder, error)) &&
                   lay_settings_over(config, plan, pushed, folder, error);
    disk_close(&folder);
    if (!is_laid)
        return false;
    for (size_t i = 0; pushed->in_force[PUSH_PASSWORD].made_ms && i < config->broker.urls.count;
         i++)
        if (!config->broker.urls.items[i].user)
            return FAIL(error, ERROR_CONFIG, "a pushed password needs a user in each [broker] url");
    name_pushed_secrets(config, pushed);
    for (enum push_part part = 0; part < PUSH_PART_COUNT; part++)
        if (pushed->in_force[part].made_ms &&
            !(part == PUSH_SETTINGS && plan->skips_pushed_settings))
            loaded->pushed_parts |= 1U << part;
    return true;
}

bool loader_load(struct loaded *loaded, const struct load_plan *plan, struct error *error)
{
    *loaded = (struct loaded){0};
    struct config *config = &loaded->config;
    if (plan->texts ? !config_read_copy(config, plan->path, plan->texts, error)
                    : !config_read(config, plan->path, CONFIG_FOR_BROKER, &loaded->texts, error))
        return false;
    if (TARRY_WITH_PUSH && (plan->is_for_agent || sender_view_is_agents_file(config)) &&
        !lay_pushed_over(loaded, plan, error))
        return false;
    if (!config_settle(config, error))
        return loaded->pushed_parts ? FAIL_WITHIN(error, "with what was pushed") : false;
    if (TARRY_WITH_LAST_GOOD && plan->mended_secrets)
        loaded->has_mended = last_good_mend_secrets(config, plan->mended_secrets);
    if (plan->may_not_wait)
        return credentials_reload(&loaded->credentials, config, error);
    return credentials_load(&loaded->credentials, config, error);
}

void loaded_free(struct loaded *loaded)
{
    credentials_free(&loaded->credentials);
    config_free(&loaded->config);
    config_texts_free(&loaded->texts);
}
