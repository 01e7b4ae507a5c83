/* Lines of JSON, CSV and line protocol. The expected values follow RFC 8259, RFC 4180 and
 * InfluxDB's reference, with the choices that docs/formats.md describes. */
#include "base/text.h"
#include "message/line_time.h"
#include "schedule/reading_line.h"
#include "schedule/sensor_number.h"
#include "support/testing.h"

#include <stdio.h>
#include <stdlib.h>

/* Unlike span_of(), this keeps the NULs within a literal. */
#define BYTES(literal) ((struct span){literal, sizeof(literal) - 1})

static void assert_holds(struct buffer *buffer, const char *expected)
{
    buffer_add_byte(buffer, '\0');
    assert_string_equal(buffer->data, expected);
    buffer_free(buffer);
}

static void assert_line(const struct reading *reading, enum line_format format,
                        const char *expected, const char *expected_columns)
{
    struct buffer line = {0};
    struct buffer columns = {0};
    reading_line_write(reading, format, &line, &columns);
    assert_holds(&line, expected);
    assert_holds(&columns, expected_columns);
}

/* `influx` is what follows the field's name. */
static void assert_value(struct span value, const char *json, const char *csv, const char *influx)
{
    struct reading_field field = {.name = "v", .value = value};
    struct reading reading = {.schedule = "m", .device = "d", .fields = &field, .field_count = 1};
    char expected[200];
    snprintf(expected, sizeof expected, "{\"v\":%s}", json);
    assert_line(&reading, LINE_JSON, expected, "");
    assert_line(&reading, LINE_CSV, csv, "v");
    snprintf(expected, sizeof expected, "m,device=d v%s", influx);
    assert_line(&reading, LINE_INFLUX, expected, "");
}

static void assert_number(struct span value, const char *number)
{
    char influx[100];
    snprintf(influx, sizeof influx, "=%s", number);
    assert_value(value, number, number, influx);
}

TEST(numbers_are_written_as_all_formats_accept_them)
{
    const char *const pairs[][2] = {
        {"12", "12"},
        {"+12.50", "12.50"},
        {"007", "7"},
        {"-007.10", "-7.10"},
        {"000", "0"},
        {".5", "0.5"},
        {"-.5", "-0.5"},
        {"5.", "5"},
        {"-0", "-0"},
        {"1e3", "1e3"},
        {"5.e3", "5e3"},
        {"+1.25E+01", "1.25E+01"},
        {"1e-007", "1e-007"},
        {"-999999999999999", "-999999999999999"},
        {"12345678901234567890.0", "12345678901234567890.0"},
        {"0.30000000000000004", "0.30000000000000004"},
        {"9.99e307", "9.99e307"},
        {"0.01e309", "0.01e309"},
        {"1e-307", "1e-307"},
        {"100e-309", "100e-309"},
        {" \t42\r\n", "42"},
    };
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        assert_number(span_of(pairs[i][0]), pairs[i][1]);
    assert_number(BYTES("42\n\0\0 \0"), "42");
}

TEST(what_only_looks_like_a_number_is_text)
{
    const char *const texts[] = {
        "", "+", "-", ".", "-.", "+-1", "--1", "- 1", "1-", "1.2.3", "1,5", "1 000", "1_000", "12i",
        "0x1f", "nan", "inf", "-Infinity", "e3", ".e3", "1e", "1e+", "1e3.0", "1e+-3", "1e3e3",
        /* Out of range. */
        "1e308", "10e307", "1e-308", "0.1e-307", "0e999", "1e9223372036854775807",
        "0.01e-9223372036854775807", "1e99999999999999999999",
        /* Serial numbers. The first is 2^53 + 1, which no float holds. */
        "9007199254740993", "0000000012345678", "8944500102198304826"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        struct sensor_number number;
        if (sensor_number_read(span_of(texts[i]), &number))
            fail_msg("'%s' passed for a number", texts[i]);
    }
}

/* Writes the text with this index among all texts made of `bytes`, where shorter ones come first.
 */
static size_t spell(unsigned index, const char *bytes, unsigned count, char *text)
{
    size_t size = 0;
    for (; index; index = (index - 1) / count)
        text[size++] = bytes[(index - 1) % count];
    text[size] = '\0';
    return size;
}

TEST(short_texts_are_numbers_exactly_when_strtod_says_so)
{
    /* These are all texts of up to five bytes. None is out of range, since 1e111 is the largest. */
    for (unsigned index = 1; index < rounds(9331); index++) {
        char text[16];
        struct span value = {text, spell(index, "01.e+-", 6, text)};
        char *end;
        double expected = strtod(text, &end);
        struct sensor_number number;
        assert_int_equal(sensor_number_read(value, &number), *end == '\0');
        if (*end)
            continue;
        struct buffer written = {0};
        sensor_number_write(&number, &written);
        buffer_add_byte(&written, '\0');
        assert_true(strtod(written.data, NULL) == expected);
        buffer_free(&written);
    }
}

TEST(text_stays_text)
{
    assert_value(BYTES(" on\n"), "\"on\"", "on", "_text=\"on\"");
    assert_value(BYTES("true"), "\"true\"", "true", "_text=\"true\"");
    assert_value(BYTES("12i"), "\"12i\"", "12i", "_text=\"12i\"");
    assert_value(BYTES("\n"), "\"\"", "\"\"", "_text=\"\"");
    assert_value(BYTES("1,5"), "\"1,5\"", "\"1,5\"", "_text=\"1,5\"");
    assert_value(BYTES("5\" x=1"), "\"5\\\" x=1\"", "\"5\"\" x=1\"", "_text=\"5\\\" x=1\"");
    assert_value(BYTES("C:\\new\\"), "\"C:\\\\new\\\\\"", "C:\\new\\", "_text=\"C:\\\\new\\\\\"");
    assert_value(BYTES("20 \xC2\xB0"), "\"20 \xC2\xB0\"", "20 \xC2\xB0", "_text=\"20 \xC2\xB0\"");
    assert_value(BYTES("g\r\nh"), "\"g\\u000d\\u000ah\"", "g\\x0d\\x0ah",
                 "_text=\"g\\\\x0d\\\\x0ah\"");
    assert_value(BYTES("\0001\xB0"), "\"\\u00001\\ufffd\"", "\\x001\\xb0",
                 "_text=\"\\\\x001\\\\xb0\"");
}

TEST(a_spreadsheet_finds_no_formula_in_csv)
{
    assert_value(BYTES("=1+1"), "\"=1+1\"", "'=1+1", "_text=\"=1+1\"");
    assert_value(BYTES("\t+A1"), "\"+A1\"", "'+A1", "_text=\"+A1\"");
    assert_value(BYTES("-5 dBm"), "\"-5 dBm\"", "'-5 dBm", "_text=\"-5 dBm\"");
    assert_value(BYTES("@SUM(1,2)"), "\"@SUM(1,2)\"", "\"'@SUM(1,2)\"", "_text=\"@SUM(1,2)\"");
}

TEST(any_byte_leaves_one_line_of_plain_text)
{
    for (int byte = 0; byte < 256; byte++) {
        const char value[] = {'a', (char)byte, 'z'};
        struct reading_field field = {.name = "v", .value = {value, sizeof value}};
        struct reading reading = {
            .schedule = "m", .device = "d", .fields = &field, .field_count = 1};
        for (enum line_format format = LINE_JSON; format < LINE_FORMAT_COUNT; format++) {
            struct buffer line = {0};
            struct buffer columns = {0};
            reading_line_write(&reading, format, &line, &columns);
            assert_true(text_is_plain(buffer_span(&line)));
            buffer_free(&line);
            buffer_free(&columns);
        }
    }
}

TEST(a_failed_field_does_not_lose_the_others)
{
    const struct reading_field fields[] = {
        {.name = "first"},  {.name = "flow", .value = BYTES("12.5\n")},
        {.name = "middle"}, {.name = "valve", .value = BYTES("on")},
        {.name = "last"},
    };
    struct reading reading = {
        .schedule = "pump", .device = "pump-7", .fields = fields, .field_count = COUNT_OF(fields)};
    assert_line(&reading, LINE_JSON,
                "{\"first\":null,\"flow\":12.5,\"middle\":null,\"valve\":\"on\",\"last\":null}",
                "");
    assert_line(&reading, LINE_CSV, ",12.5,,on,", "first,flow,middle,valve,last");
    assert_line(&reading, LINE_INFLUX, "pump,device=pump-7 flow=12.5,valve_text=\"on\"", "");
}

TEST(names_cannot_break_line_protocol)
{
    const char *const cases[][2] = {
        {"a b,c=d", "a\\ b\\,c=d,device=a\\ b\\,c\\=d v=1"},
        {"#1#", "_1#,device=#1# v=1"},
        {"site\\7", "site\\7,device=site\\7 v=1"},
        {"a\\ \\\\b\\", "a_\\ _\\b_,device=a_\\ _\\b_ v=1"},
    };
    struct reading_field field = {.name = "v", .value = BYTES("1")};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct reading reading = {
            .schedule = cases[i][0], .device = cases[i][0], .fields = &field, .field_count = 1};
        assert_line(&reading, LINE_INFLUX, cases[i][1], "");
    }
}

static void assert_timed(enum line_format format, const char *line, struct instant time,
                         const char *expected)
{
    struct message message = {.format = format, .columns = span_of("flow,valve")};
    struct buffer out = {0};
    line_time_add_header(&out, &message, time.wall_ms != 0);
    size_t header_bytes = out.size;
    assert_true(header_bytes <= line_time_header_bytes(&message));
    line_time_add_line(&out, format, span_of(line), time);
    assert_true(out.size - header_bytes <= strlen(line) + line_time_extra_bytes(format));
    assert_holds(&out, expected);
}

TEST(a_line_gets_its_date)
{
    struct instant time = {.boot = 1, .uptime_ms = 5003, .wall_ms = INT64_C(1798558820003)};
    assert_timed(LINE_RAW, "12.5", time, "12.5\n");
    assert_timed(LINE_JSON, "{\"flow\":12.5}", time,
                 "{\"time\":\"2026-12-29T15:40:20.003Z\",\"flow\":12.5}\n");
    assert_timed(LINE_CSV, ",on", time, "time,flow,valve\n2026-12-29T15:40:20.003Z,,on\n");
    assert_timed(LINE_INFLUX, "m,device=d v=1", time, "m,device=d v=1 1798558820003000000\n");
    time.wall_ms = INT64_C(4102444800000);
    assert_timed(LINE_CSV, "1,2", time, "time,flow,valve\n2100-01-01T00:00:00.000Z,1,2\n");
}

TEST(a_line_with_no_date_gets_its_uptime)
{
    struct instant time = {.boot = 0xABC, .uptime_ms = INT64_C(315360000000)};
    assert_timed(LINE_RAW, "12.5", time, "12.5\n");
    assert_timed(LINE_JSON, "{\"flow\":12.5}", time,
                 "{\"time\":null,\"uptime_ms\":315360000000,\"flow\":12.5}\n");
    assert_timed(LINE_CSV, "12.5,on", time, "uptime_ms,flow,valve\n315360000000,12.5,on\n");
    assert_timed(LINE_INFLUX, "a\\ b,device=c\\d\\  v_text=\"e f\"", time,
                 "a\\ b,device=c\\d\\ ,boot=0000000000000abc,uptime_ms=315360000000 "
                 "v_text=\"e f\"\n");
}

SUITE(test_formats)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_are_written_as_all_formats_accept_them),
        cmocka_unit_test(what_only_looks_like_a_number_is_text),
        cmocka_unit_test(short_texts_are_numbers_exactly_when_strtod_says_so),
        cmocka_unit_test(text_stays_text),
        cmocka_unit_test(a_spreadsheet_finds_no_formula_in_csv),
        cmocka_unit_test(any_byte_leaves_one_line_of_plain_text),
        cmocka_unit_test(a_failed_field_does_not_lose_the_others),
        cmocka_unit_test(names_cannot_break_line_protocol),
        cmocka_unit_test(a_line_gets_its_date),
        cmocka_unit_test(a_line_with_no_date_gets_its_uptime),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
