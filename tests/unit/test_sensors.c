/* The parts of a schedule that need no process: wildcards, deadbands, alignment and days. */
#include "base/units.h"
#include "config/times.h"
#include "platform/wildcard.h"
#include "schedule/deadband.h"
#include "schedule/timetable.h"
#include "support/fake_machine.h"
#include "support/testing.h"

#include <fnmatch.h>

#define BERLIN "CET-1CEST,M3.5.0,M10.5.0/3"

static struct error error;

TEST(a_wildcard_matches_what_the_c_library_matches)
{
    static const char *const parts[] = {"a", "b", "1", "*", "*", "?", "[0-9]", "[!a]", "[b1-]"};
    unsigned match_count = 0;
    machine_reset(1);
    for (unsigned round = 0; round < 3000; round++) {
        struct buffer pattern = {0};
        char name[8] = "";
        for (unsigned count = 1 + chance(5); count; count--)
            buffer_printf(&pattern, "%s", parts[chance(COUNT_OF(parts))]);
        for (unsigned i = 1 + chance(6); i-- > 0;)
            name[i] = "ab1-"[chance(4)];
        bool matches = fnmatch(pattern.data, name, 0) == 0;
        assert_int_equal(wildcard_matches(buffer_span(&pattern), name), matches);
        match_count += matches;
        buffer_free(&pattern);
    }
    assert_in_range(match_count, 300, 2700);
    assert_true(wildcard_matches(span_of("a[*"), "a[1"));
}

/* Returns whether the reading is sent. A NULL value has failed. */
static bool offer(struct deadband *deadband, const struct schedule *schedule, const char *first,
                  const char *second)
{
    const struct reading_field fields[] = {{.value = span_of(first)}, {.value = span_of(second)}};
    const struct reading reading = {.fields = fields, .field_count = COUNT_OF(fields)};
    if (!deadband_lets_pass(deadband, schedule, &reading, machine.uptime_ms, schedule->every_ms))
        return false;
    deadband_note_sent(deadband, &reading, machine.uptime_ms);
    return true;
}

TEST(a_deadband_is_exact_for_numbers_and_compares_anything_else_as_text)
{
    static const struct {
        const char *deadband;
        const char *sent;
        const char *value;
        bool passes;
    } cases[] = {
        {"0.1", "0.2", "0.3", true},
        {"0.1", "0.2", "0.299999999999999999", false},
        {"0.5", "-0.25", "+.25\n", true},
        {"0.5", " -0.25\r\n", "0.24", false},
        {"0.5", "-7", "-7.5", true},
        {"1e3", "+1.2345E+04", "13344", false},
        {"1e3", "+1.2345E+04", "13345.", true},
        {"2e-9", "1e-9", "0.000000003", true},
        {"2", "999999999999999999", "999999999999999998", false},
        {"2", "999999999999999999", "-999999999999999999", true},
        {"2", "1000000000000000000", "1000000000000000001", true},
        {"0", "1.0", "001", false},
        {"0", "0", "-0", false},
        {"0", "1", "1.000000001", true},
        {"5", "on", "on", false},
        {"5", "on", "off", true},
        {"5", "1", "nan", true},
        {"5", "1 2", "1 3", true},
        {"5", "1,5", "1,6", true},
        {"5", "-", ".", true},
        {"5", "1e", "1e+", true},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct decimal least;
        struct deadband deadband = {0};
        const struct schedule schedule = {.deadband = &least};
        assert_true(decimal_parse(span_of(cases[i].deadband), &least));
        assert_true(offer(&deadband, &schedule, cases[i].sent, NULL));
        if (offer(&deadband, &schedule, cases[i].value, NULL) != cases[i].passes)
            fail_msg("from %s to %s", cases[i].sent, cases[i].value);
        deadband_reset(&deadband);
    }
}

TEST(any_field_that_has_moved_sends_the_reading_and_silence_has_its_limit)
{
    struct deadband deadband = {0};
    struct schedule schedule = {.deadband = &(struct decimal){.whole = 2}, .every_ms = 10000};
    machine_reset(1);
    assert_true(offer(&deadband, &schedule, "10", NULL));
    assert_true(offer(&deadband, &schedule, "10", "1"));
    assert_false(offer(&deadband, &schedule, "11", "2"));
    assert_true(offer(&deadband, &schedule, "12", NULL));
    assert_false(offer(&deadband, &schedule, NULL, "2"));
    assert_true(offer(&deadband, &schedule, "12", "3"));

    /* With both limits, every sixth run is the last that is in time. */
    for (schedule.max_silence_ms = 60000; schedule.max_silence_ms < 70000;
         schedule.max_silence_ms += 7000) {
        for (int run = 1; run <= 60; run++) {
            machine_wait(schedule.every_ms - 50 + chance(100));
            assert_int_equal(offer(&deadband, &schedule, "12", "3"), run % 6 == 0);
        }
    }
    deadband_reset(&deadband);
}

static struct instant now(void)
{
    return (struct instant){
        .uptime_ms = machine.uptime_ms,
        .wall_ms = machine.is_synchronised ? machine.wall_ms : 0,
    };
}

static void set_clock(const char *time)
{
    assert_true(units_parse_time(time, &machine.wall_ms, &error));
    machine.is_synchronised = true;
}

/* Sleeps as long as the timetable says, and expects a run at that time. */
static void expect_run(struct timetable *timetable, const struct schedule *schedule,
                       const char *time)
{
    assert_false(timetable_take(timetable, schedule, now()));
    int64_t end_ms = machine.wall_ms + timetable_remaining_ms(timetable, schedule, now());
    assert_string_equal(units_format_time(end_ms).text, time);
    machine_wait(end_ms - machine.wall_ms);
    assert_true(timetable_take(timetable, schedule, now()));
}

static void expect_runs(struct schedule schedule, const char *start, const char *const times[4])
{
    struct timetable timetable = {0};
    machine_reset(1);
    set_clock(start);
    for (int i = 0; i < 4 && times[i]; i++)
        expect_run(&timetable, &schedule, times[i]);
    assert_int_equal(timetable.missed_count, 0);
}

#define TIMES(...) ((const char *const[4]){__VA_ARGS__})
#define ALIGNED(interval_ms, ...)                                                                  \
    ((struct schedule){.is_aligned = true, .every_ms = (interval_ms), __VA_ARGS__})

/* Berlin's clocks go forward at 2030-03-31T01:00Z, and back at 2030-10-27T01:00Z. */
TEST(aligned_runs_follow_the_zones_clocks)
{
    expect_runs(ALIGNED(10 * SECOND_MS, .offset_ms = 2 * SECOND_MS), "2030-01-01T00:00:05Z",
                TIMES("2030-01-01T00:00:12Z", "2030-01-01T00:00:22Z"));
    expect_runs(ALIGNED(HOUR_MS, .zone = "IST-5:30"), "2030-01-01T00:00:00Z",
                TIMES("2030-01-01T00:30:00Z", "2030-01-01T01:30:00Z"));
    expect_runs(ALIGNED(30 * MINUTE_MS, .zone = BERLIN), "2030-10-27T00:10:00Z",
                TIMES("2030-10-27T00:30:00Z", "2030-10-27T01:00:00Z", "2030-10-27T01:30:00Z",
                      "2030-10-27T02:00:00Z"));
    expect_runs(ALIGNED(2 * HOUR_MS, .zone = BERLIN), "2030-10-26T23:00:00Z",
                TIMES("2030-10-27T00:00:00Z", "2030-10-27T03:00:00Z"));
    expect_runs(ALIGNED(6 * HOUR_MS, .zone = BERLIN), "2030-03-30T20:00:00Z",
                TIMES("2030-03-30T23:00:00Z", "2030-03-31T04:00:00Z", "2030-03-31T10:00:00Z"));
    expect_runs(ALIGNED(DAY_MS, .zone = BERLIN, .offset_ms = 150 * MINUTE_MS),
                "2030-03-31T01:10:00Z", TIMES("2030-03-31T01:30:00Z", "2030-04-01T00:30:00Z"));
    /* 2030 began on a Tuesday. */
    expect_runs(ALIGNED(7 * DAY_MS, .zone = NULL), "2030-01-01T00:00:00Z",
                TIMES("2030-01-07T00:00:00Z", "2030-01-14T00:00:00Z"));
}

TEST(days_are_those_of_the_zone_for_every_kind_of_schedule)
{
    const unsigned monday_and_friday = 0x11;
    const char *const friday_evening = "2030-01-04T21:30:00Z";
    expect_runs(ALIGNED(HOUR_MS, .zone = BERLIN, .days = monday_and_friday), friday_evening,
                TIMES("2030-01-04T22:00:00Z", "2030-01-06T23:00:00Z", "2030-01-07T00:00:00Z"));
    expect_runs((struct schedule){.every_ms = HOUR_MS,
                                  .offset_ms = HOUR_MS - 1000,
                                  .zone = BERLIN,
                                  .days = monday_and_friday},
                friday_evening, TIMES("2030-01-04T22:29:59Z"));
    expect_runs((struct schedule){.at = {.seconds = (int32_t[]){1800}, .count = 1},
                                  .zone = BERLIN,
                                  .days = monday_and_friday},
                friday_evening, TIMES("2030-01-06T23:30:00Z", "2030-01-10T23:30:00Z"));

    const struct schedule unaligned = {.every_ms = HOUR_MS, .days = monday_and_friday};
    struct timetable timetable = {0};
    unsigned run_count = 0;
    set_clock("2030-01-05T00:20:00Z");
    assert_false(timetable_take(&timetable, &unaligned, now()));
    assert_int_equal(timetable_remaining_ms(&timetable, &unaligned, now()), 2 * DAY_MS);
    for (int hour = 0; hour < 14 * 24; hour++) {
        machine_wait(HOUR_MS);
        run_count += timetable_take(&timetable, &unaligned, now());
    }
    assert_int_equal(run_count, 4 * 24);
    assert_int_equal(timetable.missed_count, 0);
}

TEST(an_aligned_schedule_runs_without_a_clock_and_through_its_steps)
{
    const struct schedule schedule = ALIGNED(10 * MINUTE_MS, .days = 0x7F);
    struct timetable timetable = {0};
    machine_reset(1);
    machine.is_synchronised = false;
    for (int minute = 0; minute < 60; minute++) {
        assert_int_equal(timetable_take(&timetable, &schedule, now()), minute % 10 == 5);
        machine_wait(MINUTE_MS);
    }
    set_clock("2030-01-01T12:03:00Z");
    expect_run(&timetable, &schedule, "2030-01-01T12:10:00Z");
    set_clock("2030-01-01T12:09:58Z");
    expect_run(&timetable, &schedule, "2030-01-01T12:20:00Z");
    set_clock("2030-01-01T11:15:00Z");
    expect_run(&timetable, &schedule, "2030-01-01T11:20:00Z");
    assert_int_equal(timetable.missed_count, 0);

    set_clock("2040-01-01T00:01:00Z");
    assert_true(timetable_take(&timetable, &schedule, now()));
    assert_int_equal(timetable.missed_count, 1);
    machine_wait(HOUR_MS);
    assert_true(timetable_take(&timetable, &schedule, now()));
    assert_int_equal(timetable.missed_count, 1 + 5);
    expect_run(&timetable, &schedule, "2040-01-01T01:10:00Z");
}

TEST(days_are_read_as_people_type_them)
{
    static const struct {
        const char *text;
        unsigned days;
    } cases[] = {
        {"mon-fri", 0x1F},      {"Mon \u2013 Fri", 0x1F}, {"Mon..Fri", 0x1F}, {"sat,sun", 0x60},
        {"SUNDAY, Tues", 0x42}, {"fri-mon we", 0x75},     {"thu-thu", 0x08},  {"sun-sat", 0x7F},
    };
    static const char *const bad[] = {"t", "1-5", "mon-", "-fri", "mondays", "mon/fri", "montue"};
    unsigned days;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_true(times_parse_days(cases[i].text, &days, &error));
        assert_int_equal(days, cases[i].days);
    }
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(times_parse_days(bad[i], &days, &error));
}

SUITE(test_sensors)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_wildcard_matches_what_the_c_library_matches),
        cmocka_unit_test(a_deadband_is_exact_for_numbers_and_compares_anything_else_as_text),
        cmocka_unit_test(any_field_that_has_moved_sends_the_reading_and_silence_has_its_limit),
        cmocka_unit_test(aligned_runs_follow_the_zones_clocks),
        cmocka_unit_test(days_are_those_of_the_zone_for_every_kind_of_schedule),
        cmocka_unit_test(an_aligned_schedule_runs_without_a_clock_and_through_its_steps),
        cmocka_unit_test(days_are_read_as_people_type_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
