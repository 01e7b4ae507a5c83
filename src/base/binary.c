#include "base/binary.h"

#include "base/crc_table.h"

#include <endian.h>
#include <string.h>

void binary_put(void *bytes, size_t size, uint64_t value)
{
    value = htole64(value);
    memcpy(bytes, &value, size);
}

uint64_t binary_get(const void *bytes, size_t size)
{
    uint64_t value = 0;
    memcpy(&value, bytes, size);
    return le64toh(value);
}

static const uint32_t byte_remainders[256] = {CRC_TABLE(0xEDB88320, 0x76DC4190, 0x3B6E20C8,
                                                        0x1DB71064, 0x0EDB8832, 0x076DC419,
                                                        0xEE0E612C, 0x77073096)};

/* The same for a byte that has one, two and three more bytes behind it. */
static const uint32_t earlier_remainders[3][256] = {
    {CRC_TABLE(0x3B83984B, 0xF0794F05, 0x958424A2, 0x4AC21251, 0xC8D98A08, 0x646CC504, 0x32366282,
               0x191B3141)},
    {CRC_TABLE(0xE1351B80, 0x709A8DC0, 0x384D46E0, 0x1C26A370, 0x0E1351B8, 0x0709A8DC, 0x0384D46E,
               0x01C26A37)},
    {CRC_TABLE(0xED59B63B, 0x9B14583D, 0xA032AF3E, 0x5019579F, 0xC5B428EF, 0x8F629757, 0xAA09C88B,
               0xB8BC6765)},
};

uint32_t binary_crc32(uint32_t crc, struct span bytes)
{
    const uint8_t *next = (const uint8_t *)bytes.data;
    size_t left = bytes.size;
    crc = ~crc;
    for (; TARRY_WITH_SPEED_TABLES && left >= sizeof crc; left -= sizeof crc, next += sizeof crc) {
        uint32_t word;
        memcpy(&word, next, sizeof word);
        crc ^= le32toh(word);
        crc = earlier_remainders[2][crc & 0xFF] ^ earlier_remainders[1][crc >> 8 & 0xFF] ^
              earlier_remainders[0][crc >> 16 & 0xFF] ^ byte_remainders[crc >> 24];
    }
    for (; left; left--, next++)
        crc = crc >> 8 ^ byte_remainders[(crc ^ *next) & 0xFF];
    return ~crc;
}

uint32_t binary_crc32_undo(uint32_t crc, struct span bytes)
{
    crc = ~crc;
    for (size_t i = bytes.size; i > 0; i--) {
        /* The highest bit tells whether the step forwards has added the polynomial. */
        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 31 ? (crc ^ BINARY_CRC32_POLYNOMIAL) << 1 | 1 : crc << 1;
        crc ^= (uint8_t)bytes.data[i - 1];
    }
    return ~crc;
}

int64_t binary_share(uint32_t crc, int64_t whole)
{
    /* Fibonacci hashing: the factor is 2^32 divided by the golden ratio. */
    return (crc * UINT32_C(0x9E3779B9)) * whole >> 32;
}
