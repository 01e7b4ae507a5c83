/* Keeps the last reports in the user's cache folder, so that the next survey reads only what has
 * arrived since. The cache changes no answer, and may be deleted at any time. */
#ifndef TARRY_OFFICE_SURVEY_CACHE_H
#define TARRY_OFFICE_SURVEY_CACHE_H

#include "office/history.h"
#include "office/last_reports.h"

/* Leaves `reports` empty unless the cache is of this very history, whose oldest message has
 * `first_offset`. It fails only if the broker does.
 */
bool survey_cache_load(const struct config *config, struct history *history, int64_t first_offset,
                       struct last_reports *reports, struct error *error);
/* The reports must be parsed, and be those of the whole history. A failure is only a warning. */
void survey_cache_save(const struct config *config, const struct last_reports *reports);

#endif
