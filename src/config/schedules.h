/* The [schedule NAME] sections, taken together. */
#ifndef TARRY_CONFIG_SCHEDULES_H
#define TARRY_CONFIG_SCHEDULES_H

#include "config/config.h"

/* Checks that each says when to run, and what to read. */
bool schedules_check(const struct config *config, struct error *error);

/* Replaces the list with a copy that has this device's keys, and its share of each `spread` in the
 * delay. */
bool schedules_identify(struct config *config, struct error *error);

/* All but the id, the body and the time of acceptance. */
struct message schedule_message(const struct schedule *schedule);

#endif
