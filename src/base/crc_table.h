/* CRC_TABLE() gives the 256 entries of a CRC's table, from the remainders of the eight bits of a
 * byte. A CRC is linear, so the remainder of a byte is the sum of those of its bits. */
#ifndef TARRY_BASE_CRC_TABLE_H
#define TARRY_BASE_CRC_TABLE_H

/* Each bit doubles the list: first come the bytes without it, and then those with it. */
#define CRC_2(sum, bit) (sum), (sum) ^ (bit)
#define CRC_4(sum, bit, ...) CRC_2(sum, __VA_ARGS__), CRC_2((sum) ^ (bit), __VA_ARGS__)
#define CRC_8(sum, bit, ...) CRC_4(sum, __VA_ARGS__), CRC_4((sum) ^ (bit), __VA_ARGS__)
#define CRC_16(sum, bit, ...) CRC_8(sum, __VA_ARGS__), CRC_8((sum) ^ (bit), __VA_ARGS__)
#define CRC_32(sum, bit, ...) CRC_16(sum, __VA_ARGS__), CRC_16((sum) ^ (bit), __VA_ARGS__)
#define CRC_64(sum, bit, ...) CRC_32(sum, __VA_ARGS__), CRC_32((sum) ^ (bit), __VA_ARGS__)
#define CRC_128(sum, bit, ...) CRC_64(sum, __VA_ARGS__), CRC_64((sum) ^ (bit), __VA_ARGS__)
/* The highest bit comes first. */
#define CRC_TABLE(bit, ...) CRC_128(0U, __VA_ARGS__), CRC_128(bit, __VA_ARGS__)

#endif
