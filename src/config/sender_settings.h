/* The few settings that `send`, `status`, `list` and `cancel` need, as a record with no secret in
 * it. The agent leaves one in its state folder, for when the configuration's file is broken or is
 * overridden by a push. See docs/storage-format.md. */
#ifndef TARRY_CONFIG_SENDER_SETTINGS_H
#define TARRY_CONFIG_SENDER_SETTINGS_H

#include "config/config.h"

/* `overrides_file` says that the agent does not run on its file alone. */
void sender_settings_encode(struct buffer *out, const struct config *config, bool overrides_file);
/* Puts them into `config`, and returns whether it has. It does that only if the record is about
 * the same file, and either that `is_broken` or the record overrides it. */
bool sender_settings_apply(struct config *config, struct span record, bool is_broken);

#endif
