#include "base/binary.h"

void binary_put(void *bytes, size_t size, uint64_t value)
{
    uint8_t *out = bytes;
    for (size_t i = 0; i < size; i++) {
        out[i] = (uint8_t)value;
        value >>= 8;
    }
}

uint64_t binary_get(const void *bytes, size_t size)
{
    const uint8_t *in = bytes;
    uint64_t value = 0;
    for (size_t i = size; i > 0; i--)
        value = value << 8 | in[i - 1];
    return value;
}

uint32_t binary_crc32(uint32_t crc, struct span bytes)
{
    /* Two tables, one for each half of a byte, do the work of the usual table of 1 KiB. */
    static const uint32_t remainders[2][16] = {
        {0x00000000, 0x77073096, 0xEE0E612C, 0x990951BA, 0x076DC419, 0x706AF48F, 0xE963A535,
         0x9E6495A3, 0x0EDB8832, 0x79DCB8A4, 0xE0D5E91E, 0x97D2D988, 0x09B64C2B, 0x7EB17CBD,
         0xE7B82D07, 0x90BF1D91},
        {0x00000000, 0x1DB71064, 0x3B6E20C8, 0x26D930AC, 0x76DC4190, 0x6B6B51F4, 0x4DB26158,
         0x5005713C, 0xEDB88320, 0xF00F9344, 0xD6D6A3E8, 0xCB61B38C, 0x9B64C2B0, 0x86D3D2D4,
         0xA00AE278, 0xBDBDF21C},
    };
    crc = ~crc;
    for (size_t i = 0; i < bytes.size; i++) {
        crc ^= (uint8_t)bytes.data[i];
        crc = crc >> 8 ^ remainders[0][crc & 15] ^ remainders[1][crc >> 4 & 15];
    }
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
