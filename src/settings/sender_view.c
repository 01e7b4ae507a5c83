#include "settings/sender_view.h"

#include "config/sender_settings.h"
#include "platform/folder.h"
#include "runtime/report.h"
#include "store/whole_file.h"

#include <errno.h>

#define RECORD "senders"

bool sender_view_save(int state_folder, const struct config *config, bool overrides_file,
                      struct error *error)
{
    struct buffer record = {0};
    sender_settings_encode(&record, config, overrides_file);
    whole_file_add_checksum(&record);
    errno = ENOMEM;
    bool is_saved = !record.failed && whole_file_update(state_folder, RECORD, buffer_span(&record),
                                                        DISK_WRITE_PUBLIC);
    if (!is_saved)
        error_set_errno(error, ERROR_IO, "cannot leave the settings for senders");
    buffer_free(&record);
    return is_saved;
}

static bool apply_record(struct config *config, bool is_broken)
{
    struct buffer record = {0};
    int folder = folder_open(config->state_dir);
    bool is_applied = folder >= 0 && whole_file_read_record(folder, RECORD, &record) &&
                      sender_settings_apply(config, buffer_span(&record), is_broken);
    disk_close(&folder);
    buffer_free(&record);
    return is_applied;
}

/* Returns whether the agent has run with this file before. */
static bool load_from_record(struct config *config, const char *path)
{
    return config_find_state_dir(config, path) && apply_record(config, true);
}

bool sender_view_load(struct config *config, const char *path, struct error *error)
{
    if (config_load(config, path, CONFIG_FOR_SENDING, error)) {
        if (TARRY_WITH_PUSH || TARRY_WITH_LAST_GOOD)
            apply_record(config, false);
        return true;
    }
    config_free(config);
    if (!TARRY_WITH_LAST_GOOD || !load_from_record(config, path))
        return false;
    report("warning: %s; going on with the settings that last worked", error->text);
    return true;
}

bool sender_view_load_running(struct config *config, const char *path, struct error *error)
{
    if (load_from_record(config, path))
        return true;
    config_free(config);
    return config_load(config, path, CONFIG_FOR_SENDING, error);
}

bool sender_view_is_agents_file(const struct config *config)
{
    struct config scratch = {.full_path = config->full_path, .state_dir = config->state_dir};
    bool is_agents = apply_record(&scratch, true);
    config_free(&scratch);
    return is_agents;
}
