#include "settings/startup.h"

#include "settings/last_good.h"
#include "state/state_dir.h"
#include "state/timekeeper.h"

static bool load_files(struct loaded *loaded, const char *path, struct error *error)
{
    gid_t group;
    return loader_load(loaded, &(struct load_plan){.path = path, .is_for_agent = true}, error) &&
           state_dir_find_group(&loaded->config, &group, error);
}

static bool check_dates(const struct loaded *loaded, struct error *error)
{
    const struct config *config = &loaded->config;
    bool clock_is_trusted = timekeeper_now_stateless(&config->clock).wall_ms != 0;
    return credentials_check_dates(&loaded->credentials, NULL, &config->broker, clock_is_trusted,
                                   error);
}

static bool load_copy(struct loaded *loaded, const char *path, const struct config_texts *copy,
                      struct fallback *fallback)
{
    static const struct pushed nothing;
    /* Each gives up more of what was pushed. */
    static const struct load_plan plans[] = {
        {.skips_pushed_settings = false},
        {.skips_pushed_settings = true},
        {.skips_pushed_settings = true, .pushed = &nothing},
    };
    for (size_t i = 0; i < (TARRY_WITH_PUSH ? COUNT_OF(plans) : 1); i++) {
        struct load_plan plan = plans[i];
        struct error unused;
        plan.path = path;
        plan.is_for_agent = true;
        plan.texts = copy;
        plan.mended_secrets = LAST_GOOD_ALL_SECRETS;
        fallback->skips_pushed_settings = plan.skips_pushed_settings;
        loaded_free(loaded);
        if (loader_load(loaded, &plan, &unused))
            return true;
    }
    return false;
}

bool startup_load(struct loaded *loaded, const char *path, struct fallback *fallback,
                  struct error *error)
{
    *fallback = (struct fallback){0};
    bool is_loaded = load_files(loaded, path, error);
    if (!TARRY_WITH_LAST_GOOD || (is_loaded && check_dates(loaded, error)))
        return is_loaded;

    struct config_texts texts = {0};
    struct loaded copy = {0};
    struct fallback found = {.cause = *error};
    struct error unused;
    bool has_copy = last_good_read(path, &texts) && load_copy(&copy, path, &texts, &found);
    copy.texts = texts;
    /* With no better one to go back to, a certificate that is out of date does not stop a start. */
    if (!has_copy || (is_loaded && !check_dates(&copy, &unused))) {
        loaded_free(&copy);
        return is_loaded;
    }
    loaded_free(loaded);
    *loaded = copy;
    *fallback = found;
    return true;
}
