#include "settings/startup.h"

#include "settings/last_good.h"
#include "state/state_dir.h"
#include "state/timekeeper.h"

static bool load_files(struct loaded *loaded, const char *path, struct error *error)
{
    if (!loader_load(loaded, &(struct load_plan){.path = path}, error))
        return false;
    struct config *config = &loaded->config;
    gid_t group;
    if (!state_dir_find_group(config, &group, error))
        return false;
    bool clock_is_trusted = timekeeper_now_stateless(&config->clock).wall_ms != 0;
    /* With no better certificate to go back to, one that is out of date is no reason not to start.
     */
    return !TARRY_WITH_LAST_GOOD ||
           credentials_check_dates(&loaded->credentials, NULL, &config->broker, clock_is_trusted,
                                   error) ||
           !last_good_is_better(config, SECRET_CERT);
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
    if (load_files(loaded, path, error))
        return true;
    struct config_texts copy = {0};
    if (!TARRY_WITH_LAST_GOOD || !last_good_read(path, &copy) ||
        !load_copy(loaded, path, &copy, fallback)) {
        config_texts_free(&copy);
        return false;
    }
    loaded->texts = copy;
    fallback->cause = *error;
    return true;
}
