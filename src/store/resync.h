/* Finds the next intact record of a segment after damage.
 *
 * Any byte may be its start, and in a body of small integers most places look like the head of a
 * long record. Reading each of those would take quadratic time. So the search reads each byte of
 * the file at most once, keeps what it has read, and tests a place in constant time. */
#ifndef TARRY_STORE_RESYNC_H
#define TARRY_STORE_RESYNC_H

#include "store/segment.h"

/* Moves `search->offset` on, by one byte or more, to where a record with a correct checksum starts.
 * If there is none, the offset is where the search has ended. A failure sets errno. */
enum segment_result resync(struct segment_search *search);

#endif
