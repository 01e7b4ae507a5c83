#include "settings/settings_folder.h"

#include "platform/disk.h"
#include "platform/folder.h"

#include <sys/stat.h>

#define NAME "settings"

int settings_folder_open(struct config *config)
{
    return folder_open(settings_folder_path(config, ""));
}

int settings_folder_make(int state_folder)
{
    if (!folder_prepare(state_folder, NAME, S_IRWXU, FOLDER_NO_GROUP))
        return -1;
    return disk_open_folder(state_folder, NAME);
}

const char *settings_folder_path(struct config *config, const char *name)
{
    return config_printf(config, "%s/" NAME "/%s", config->state_dir, name);
}
