/* Gives the CRC-32 of any range of some bytes, in a time that does not depend on the range's size.
 *
 * A CRC is linear, so that of a range follows from those of the two prefixes that end where the
 * range starts and ends. The index keeps the CRCs of evenly spaced prefixes. */
#ifndef TARRY_BASE_CRC_INDEX_H
#define TARRY_BASE_CRC_INDEX_H

#include "base/buffer.h"

/* A zeroed index is empty. It grows as far as it is asked about, to an eighth of that size. */
struct crc_index {
    struct buffer prefix_crcs; /* `failed` tells that memory has run out, and results are wrong */
    /* What passing over `digit` << 4 * `place` bytes multiplies a CRC by. */
    uint32_t factors[8][16];
};

/* Returns what binary_crc32() gives for `crc` and the bytes from `start` up to `end`. Between two
 * calls, `bytes` may move and grow, but not otherwise change. */
uint32_t crc_index_range(struct crc_index *index, const char *bytes, size_t start, size_t end,
                         uint32_t crc);
void crc_index_free(struct crc_index *index);

#endif
