/* Checksums, stored numbers and buffers. */
#include "base/binary.h"
#include "base/buffer.h"
#include "support/testing.h"

#include <string.h>

/* As the standard defines it. */
static uint32_t crc32_bit_by_bit(struct span bytes)
{
    uint32_t crc = UINT32_MAX;
    for (size_t i = 0; i < bytes.size; i++) {
        crc ^= (uint8_t)bytes.data[i];
        for (int bit = 0; bit < 8; bit++)
            crc = crc & 1 ? crc >> 1 ^ 0xEDB88320 : crc >> 1;
    }
    return ~crc;
}

TEST(the_checksum_is_crc32_for_each_byte_size_and_alignment)
{
    assert_int_equal(binary_crc32(0, span_of("123456789")), 0xCBF43926);
    char bytes[12];
    for (int value = 0; value < 256; value++) {
        memset(bytes, value, sizeof bytes);
        for (size_t start = 0; start < 4; start++) {
            for (size_t size = 0; size <= 8; size++) {
                const struct span part = {bytes + start, size};
                assert_int_equal(binary_crc32(0, part), crc32_bit_by_bit(part));
            }
        }
    }
}

TEST(a_number_is_stored_with_its_lowest_byte_first)
{
    char bytes[] = "......";
    binary_put(bytes + 1, 3, 0x44636261);
    assert_string_equal(bytes, ".abc..");
    assert_int_equal(binary_get(bytes + 1, 3), 0x636261);
}

TEST(formatted_text_is_whole_wherever_the_buffer_has_to_grow)
{
    struct buffer buffer = {0};
    for (size_t count = 1; count <= 500; count++) {
        buffer_printf(&buffer, "%s%d", "ab", 7);
        assert_int_equal(buffer.size, 3 * count);
        assert_string_equal(buffer.data + buffer.size - 3, "ab7");
    }
    buffer_free(&buffer);
}

TEST(a_span_is_only_a_text_of_its_own_size)
{
    assert_true(span_is((struct span){"size=", 4}, "size"));
    assert_true(span_is((struct span){0}, ""));
    assert_false(span_is(span_of("siz"), "size"));
    assert_false(span_is(span_of("sizes"), "size"));
    assert_false(span_is((struct span){"size\0", 5}, "size"));
}

SUITE(test_bytes)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_checksum_is_crc32_for_each_byte_size_and_alignment),
        cmocka_unit_test(a_number_is_stored_with_its_lowest_byte_first),
        cmocka_unit_test(formatted_text_is_whole_wherever_the_buffer_has_to_grow),
        cmocka_unit_test(a_span_is_only_a_text_of_its_own_size),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
