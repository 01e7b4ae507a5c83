/* Checks and completes the [schedule NAME] sections. Each one says when to take a reading, and how
 * to publish it. */
#ifndef TARRY_CONFIG_SCHEDULES_H
#define TARRY_CONFIG_SCHEDULES_H

#include "config/config.h"

extern const struct schedule schedule_defaults;

/* Checks that each schedule says when to run, and what to read. */
bool schedules_check(const struct config *config, struct error *error);

/* Replaces the list of schedules with a copy for this device. The copy has the id filled into each
 * key, and the device's own share of `spread` added to each delay. */
bool schedules_identify(struct config *config, struct error *error);

/* Returns the message that a schedule publishes, without its id, body and time of acceptance. */
struct message schedule_message(const struct schedule *schedule);

/* Returns how old the latest health message that has arrived can get while all is well. Returns 0
 * if no schedule sends one. */
int64_t schedules_health_interval_ms(const struct config *config);

/* A schedule with no fields has one value, which is called "value". Its path is NULL unless it
 * comes from a file or a stream. */
size_t schedule_value_count(const struct schedule *schedule);
struct sensor_field schedule_field(const struct schedule *schedule, size_t index);
/* Whether it names anything to read or to run. */
bool schedule_has_source(const struct schedule *schedule);
void schedules_remove_disabled(struct config *config);

#endif
