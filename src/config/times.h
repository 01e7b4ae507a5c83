/* Times of day and time zones, as they are typed. Results last until config_free(). */
#ifndef TARRY_CONFIG_TIMES_H
#define TARRY_CONFIG_TIMES_H

#include "config/config.h"

/* "06:00 18:30:15", or as windows "22:00-02:00, 12:00-12:10". */
bool times_parse(struct config *config, const char *text, bool as_windows, struct day_times *times,
                 struct error *error);

/* "UTC", a name like "Europe/Berlin", or a POSIX rule. `*zone` is as $TZ has it. */
bool times_parse_zone(struct config *config, const char *text, const char **zone,
                      struct error *error);

#endif
