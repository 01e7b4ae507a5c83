/* The one way to log a failure that repeats. An outage can last for years, so each cause is logged
 * once in it, however often it comes back and however the causes alternate. */
#ifndef TARRY_RUNTIME_TROUBLE_LOG_H
#define TARRY_RUNTIME_TROUBLE_LOG_H

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

/* A zeroed log has seen no failure. */
struct trouble_log {
    struct error last;
    bool is_in_outage;
    size_t logged_count;
    uint32_t logged_checksums[16];
};

/* Logs the failure, unless the same one has been logged in this outage. */
void trouble_log_add(struct trouble_log *log, const struct error *error);
/* Logs only the first failure of an outage, after `subject`. It is for failures whose words may
 * differ each time. */
void trouble_log_add_first(struct trouble_log *log, const char *subject, const struct error *error);
/* Makes it the latest failure, for one that the caller logs each time. */
void trouble_log_remember(struct trouble_log *log, const struct error *error);
/* Ends the outage, and returns whether there was one. */
bool trouble_log_end(struct trouble_log *log);

/* Returns the latest failure while the outage lasts, and otherwise NULL. */
const struct error *trouble_log_current(const struct trouble_log *log);
/* Returns the latest failure even after its outage, or NULL if there has never been one. */
const struct error *trouble_log_last(const struct trouble_log *log);

#endif
