/* A checkpoint is a short list of numbers on disk that is always replaced as a whole. Writes
 * alternate between two files, so a power cut during one write leaves the previous checkpoint
 * intact. A call that fails sets errno. */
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

/* Loads the newest intact checkpoint. Any value that is not stored is left as it is. */
void checkpoint_load(struct checkpoint *checkpoint, int folder, uint64_t *values, size_t count);
bool checkpoint_store(struct checkpoint *checkpoint, int folder, const uint64_t *values,
                      size_t count);

#endif
