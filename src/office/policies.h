/* Commands for an administrator to run, since AMQP cannot set a policy. */
#ifndef TARRY_OFFICE_POLICIES_H
#define TARRY_OFFICE_POLICIES_H

#include "base/buffer.h"
#include "config/config.h"

/* For a destination that was there before its ladder. */
void policies_add_parking(struct buffer *out, const struct config *config,
                          const struct destination *destination);
/* For the queues that `pattern` matches: see fleet/shield.h. */
void policies_add_shield(struct buffer *out, const struct config *config, struct span pattern);

#endif
