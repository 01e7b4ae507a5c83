/* Zeros in a segment, after its last record. No record is all zeros, so every reader takes them as
 * the end of the records. A call that fails sets errno. */
#ifndef TARRY_STORE_ZEROS_H
#define TARRY_STORE_ZEROS_H

#include <stdbool.h>
#include <stdint.h>

/* Writes zeros from `start` up to `end`. They are really written, because the first write to a hole
 * or to the space from fallocate() changes the file system's own records, as an append does. */
bool zeros_write(int file, uint32_t start, uint32_t end);
/* Whether the file can be read from `start` up to `end`, and has only zeros there. */
bool zeros_are_at(int file, uint32_t start, uint32_t end);

#endif
