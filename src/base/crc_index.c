#include "base/crc_index.h"

#include "base/binary.h"

/* A CRC-32 is a polynomial whose highest bit stands for x^0, and whose lowest for x^31. */
#define X_TO_THE(power) (UINT32_C(0x80000000) >> (power))

enum {
    SPACING_BYTES = 32,
};

static uint32_t multiply(uint32_t left, uint32_t right)
{
    uint32_t product = 0;
    for (; left; left <<= 1) {
        /* These multiply by a bit, since a branch on it would be mispredicted half of the time. */
        product ^= right * (left >> 31);
        right = right >> 1 ^ BINARY_CRC32_POLYNOMIAL * (right & 1);
    }
    return product;
}

static void work_out_factors(struct crc_index *index)
{
    uint32_t unit = X_TO_THE(8);
    for (size_t place = 0; place < COUNT_OF(index->factors); place++) {
        uint32_t factor = X_TO_THE(0);
        for (size_t digit = 0; digit < 16; digit++) {
            index->factors[place][digit] = factor;
            factor = multiply(factor, unit);
        }
        unit = factor;
    }
}

/* Returns how two CRCs that have this difference differ after the same `count` further bytes. */
static uint32_t carry_over(struct crc_index *index, uint32_t difference, uint32_t count)
{
    if (!index->factors[0][0])
        work_out_factors(index);
    for (size_t place = 0; count; place++, count /= 16)
        difference = multiply(index->factors[place][count % 16], difference);
    return difference;
}

/* Returns the CRC of the first `count` * SPACING_BYTES bytes, which the index has to have. */
static uint32_t kept_crc(const struct crc_index *index, size_t count)
{
    return count ? (uint32_t)binary_get(index->prefix_crcs.data + 4 * (count - 1), 4) : 0;
}

static uint32_t prefix_crc(struct crc_index *index, const char *bytes, size_t size)
{
    size_t wanted = size / SPACING_BYTES;
    for (size_t count = index->prefix_crcs.size / 4; count < wanted; count++) {
        char *room = buffer_room(&index->prefix_crcs, 4);
        if (!room)
            return 0;
        const struct span part = {bytes + count * SPACING_BYTES, SPACING_BYTES};
        binary_put(room, 4, binary_crc32(kept_crc(index, count), part));
        buffer_use_room(&index->prefix_crcs, 4);
    }
    const struct span rest = {bytes + wanted * SPACING_BYTES, size % SPACING_BYTES};
    return binary_crc32(kept_crc(index, wanted), rest);
}

uint32_t crc_index_range(struct crc_index *index, const char *bytes, size_t start, size_t end,
                         uint32_t crc)
{
    uint32_t difference = prefix_crc(index, bytes, start) ^ crc;
    return prefix_crc(index, bytes, end) ^ carry_over(index, difference, (uint32_t)(end - start));
}

void crc_index_free(struct crc_index *index)
{
    buffer_free(&index->prefix_crcs);
}
