/* A few numbers that are replaced as a whole. Two files take turns, so that a power cut during
 * one write leaves the one before. Failures set errno. */
#ifndef TARRY_STORE_CHECKPOINT_H
#define TARRY_STORE_CHECKPOINT_H

#include "base/span.h"

enum {
    CHECKPOINT_MAX_VALUES = 48,
};

struct checkpoint {
    const char *name;
    uint64_t generation;
    bool entry_is_durable[2];
};

/* Leaves `values` as they are where no intact checkpoint has them. */
void checkpoint_load(struct checkpoint *checkpoint, int folder, uint64_t *values, size_t count);
bool checkpoint_store(struct checkpoint *checkpoint, int folder, const uint64_t *values,
                      size_t count);

#endif
