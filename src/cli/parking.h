/* Advice for a destination that was there before its ladder. */
#ifndef TARRY_CLI_PARKING_H
#define TARRY_CLI_PARKING_H

#include "base/buffer.h"
#include "config/config.h"

void parking_add_policy(struct buffer *out, const struct config *config,
                        const struct destination *destination);

#endif
