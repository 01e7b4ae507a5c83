/* Decides which lanes get zeros after their last record. A message that overwrites zeros does not
 * change the size of its file, so ext4 can sync it without a write to its journal. The zeros count
 * against max_size, and lanes_free_space() gives them back. See docs/flash-wear.md. */
#ifndef TARRY_SPOOL_PREALLOCATION_H
#define TARRY_SPOOL_PREALLOCATION_H

#include "spool/lanes.h"

/* Call this just before lanes_commit(), so that the zeros share the sync of the messages. */
void preallocation_extend(struct lanes *lanes, uint64_t drop_folder_bytes);

#endif
