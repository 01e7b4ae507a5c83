/* Integers and checksums, as the formats on flash store them. */
#ifndef TARRY_BASE_BINARY_H
#define TARRY_BASE_BINARY_H

#include "base/span.h"

#define BINARY_CRC32_POLYNOMIAL UINT32_C(0xEDB88320)

/* These write and read a little-endian integer of 1 to 8 bytes, at any alignment. */
void binary_put(void *bytes, size_t size, uint64_t value);
uint64_t binary_get(const void *bytes, size_t size);

/* Returns the same CRC-32 as zlib. Pass 0 as `crc` to start, or an earlier result to continue. */
uint32_t binary_crc32(uint32_t crc, struct span bytes);
/* Returns the value from which binary_crc32() would make `crc` with these bytes. */
uint32_t binary_crc32_undo(uint32_t crc, struct span bytes);

/* Maps a checksum to a number from 0 up to `whole`, which must be below 2^31. Even similar
 * checksums give results that are spread evenly. */
int64_t binary_share(uint32_t crc, int64_t whole);

#endif
