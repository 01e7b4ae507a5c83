/* What the formats on flash are made of. */
#ifndef TARRY_BASE_BINARY_H
#define TARRY_BASE_BINARY_H

#include "base/span.h"

/* Little-endian integers of `size` bytes, at any alignment. */
void binary_put(void *bytes, size_t size, uint64_t value);
uint64_t binary_get(const void *bytes, size_t size);

/* CRC-32 as zlib has it. Pass an earlier result as `crc` to continue it. */
uint32_t binary_crc32(uint32_t crc, struct span bytes);

/* A part of `whole`, which is below 2^31, that is spread evenly even over similar checksums. */
int64_t binary_share(uint32_t crc, int64_t whole);

#endif
