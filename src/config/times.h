/* Reads times of day, days of the week and time zones from the configuration. Results last until
 * config_free(). */
#ifndef TARRY_CONFIG_TIMES_H
#define TARRY_CONFIG_TIMES_H

#include "config/config.h"

/* Reads times like "06:00 18:30:15", or with `as_windows` ranges like "22:00-02:00,
 * 12:00-12:10". */
bool times_parse(struct config *config, const char *text, bool as_windows, struct day_times *times,
                 struct error *error);

/* Reads days of the week like "mon-fri", "Sat, Sunday" or "fri-mon wed". `*days` receives a bit for
 * each, from Monday. */
bool times_parse_days(const char *text, unsigned *days, struct error *error);

/* Reads "UTC", a name like "Europe/Berlin", or a POSIX rule. `*zone` receives a value for $TZ. */
bool times_parse_zone(struct config *config, const char *text, const char **zone,
                      struct error *error);
/* Whether such a value names a file outside the system's folder of zones. It may be NULL. */
bool times_zone_is_any_file(const char *zone);

#endif
