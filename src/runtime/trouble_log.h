/* Logs each kind of failure once in an outage, however long that lasts and however they alternate.
 */
#ifndef TARRY_RUNTIME_TROUBLE_LOG_H
#define TARRY_RUNTIME_TROUBLE_LOG_H

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

/* Zeroed, it has seen none. */
struct trouble_log {
    struct error last;
    size_t count;
    uint32_t checksums[16];
};

void trouble_log_add(struct trouble_log *log, const struct error *error);
/* The outage is over. `last` stays. */
void trouble_log_end(struct trouble_log *log);

#endif
