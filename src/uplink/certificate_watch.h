/* Remembers when the certificates of the last connection end, and logs a warning each day from 30
 * days before. The dates are kept with the counters, so that they outlast a restart. */
#ifndef TARRY_UPLINK_CERTIFICATE_WATCH_H
#define TARRY_UPLINK_CERTIFICATE_WATCH_H

#include "net/certificate_ends.h"
#include "state/counters.h"

/* A zeroed watch looks at once. */
struct certificate_watch {
    int64_t due_ms; /* the uptime at which to look again */
};

struct certificate_ends certificate_watch_ends(const struct counters *counters);
void certificate_watch_note(struct certificate_watch *watch, struct counters *counters,
                            enum certificate_role role, int64_t end_ms);
void certificate_watch_step(struct certificate_watch *watch, const struct counters *counters,
                            int64_t now_ms);

#endif
