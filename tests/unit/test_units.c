#include "base/span.h"
#include "base/units.h"
#include "support/testing.h"

struct example {
    const char *text;
    int64_t value; /* -1 if it is refused */
};

static void check(bool (*parse)(const char *, int64_t *, struct error *),
                  const struct example *examples, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct error error = {0};
        int64_t value;
        if (!parse(examples[i].text, &value, &error)) {
            assert_int_equal(error.kind, ERROR_USAGE);
            value = -1;
        }
        if (value != examples[i].value)
            fail_msg("'%s' reads as %lld", examples[i].text, (long long)value);
    }
}

TEST(durations)
{
    const struct example examples[] = {
        {"0", 0},           {"250", 250},
        {"250ms", 250},     {"5s", 5000},
        {" 5 S ", 5000},    {"1.5h", 5400000},
        {"1h30m", 5400000}, {"1 hour 1 min", 3660000},
        {"2d", 172800000},  {".5s", 500},
        {"0.0001s", 1},     {"99999999999999999999d", INT64_MAX},
        {"", -1},           {"s", -1},
        {"-1s", -1},        {"1,5h", -1},
        {"1.5", -1},        {"1h30", -1},
        {"1s1h", -1},       {"1e3", -1},
        {"5 weeks", -1},
    };
    check(units_parse_duration, examples, COUNT_OF(examples));
}

TEST(sizes)
{
    const struct example examples[] = {
        {"512", 512},       {"64K", 65536},       {"64 kb", 65536}, {"1.5MiB", 1572864},
        {"1G", 1073741824}, {"8G", 8589934592LL}, {"1T", -1},       {"K", -1},
    };
    check(units_parse_size, examples, COUNT_OF(examples));
}

TEST(times)
{
    const struct example examples[] = {
        {"2030-06-01T06:00:00Z", 1906524000000LL},
        {"2030-06-01 08:00:00.25+02:00", 1906524000250LL},
        {"2038-01-19t03:14:08z", 2147483648000LL},
        {"2106-02-07T06:28:16Z", 4294967296000LL},
        {"2000-02-29T00:00:00-00:30", 951784200000LL},
        {"2100-02-29T00:00:00Z", -1},
        {"9999-12-31T23:59:59Z", 253402300799000LL},
        {"2030-04-31T06:00:00Z", -1},
        {"2030-06-00T06:00:00Z", -1},
        {"2030-00-01T06:00:00Z", -1},
        {"2030-06-01T24:00:00Z", -1},
        {"2030-06-01T06:00:00", -1},
        {"2030-06-01", -1},
        {"1969-12-31T23:59:59Z", -1},
    };
    check(units_parse_time, examples, COUNT_OF(examples));
}

TEST(quantities_print_in_their_largest_whole_unit)
{
    assert_string_equal(units_format_duration(90 * MINUTE_MS).text, "90m");
    assert_string_equal(units_format_duration(0).text, "0ms");
    assert_string_equal(units_format_size(64 * MIB).text, "64M");
}

SUITE(test_units)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(durations),
        cmocka_unit_test(sizes),
        cmocka_unit_test(times),
        cmocka_unit_test(quantities_print_in_their_largest_whole_unit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
