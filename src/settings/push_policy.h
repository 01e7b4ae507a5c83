/* Decides whether a push may go on trial. A trial shows that the link works, so these rules cover
 * what it cannot show: that the push is the newest, that it loses nothing, and that the next one
 * can still arrive. */
#ifndef TARRY_SETTINGS_PUSH_POLICY_H
#define TARRY_SETTINGS_PUSH_POLICY_H

#include "inbox/command.h"
#include "settings/pushed.h"

/* `now_ms` is the trusted clock, or 0. */
bool push_policy_check_order(const struct pushed *pushed, const struct push *push, int64_t now_ms,
                             struct error *error);
/* `next` is the configuration that `command` would put in the place of `present`. */
bool push_policy_check_reach(const struct config *present, const struct config *next,
                             const struct command *command, struct error *error);
/* Whether `next` keeps the spool's present `backlog_bytes`, and keeps the link encrypted. */
bool push_policy_check_settings(const struct config *present, const struct config *next,
                                const struct push *push, uint64_t backlog_bytes,
                                struct error *error);

#endif
