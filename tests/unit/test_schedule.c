/* Weeks of schedules and uploads, in simulated time. */
#include "base/units.h"
#include "config/schedules.h"
#include "config/times.h"
#include "platform/zone.h"
#include "runtime/pace.h"
#include "schedule/timetable.h"
#include "support/fake_machine.h"
#include "support/testing.h"
#include "uplink/uploads.h"

#define BERLIN "CET-1CEST,M3.5.0,M10.5.0/3"

static struct config config;
static struct error error;

static struct instant now(void)
{
    return (struct instant){machine.boot, machine.uptime_ms,
                            machine.is_synchronised ? machine.wall_ms : 0};
}

static void begin(const char *time)
{
    config_free(&config);
    config = (struct config){.id = "pump-7"};
    machine_reset(1);
    machine.is_synchronised = time && units_parse_time(time, &machine.wall_ms, &error);
}

static struct schedule daily(const char *times, const char *zone)
{
    struct schedule schedule = {0};
    assert_true(times_parse(&config, times, false, &schedule.at, &error));
    assert_true(times_parse_zone(&config, zone, &schedule.zone, &error));
    return schedule;
}

TEST(every_does_not_drift_over_six_weeks_of_late_wake_ups_and_clock_steps)
{
    begin("2030-01-01T00:00:00Z");
    const struct schedule schedule = {.every_ms = MINUTE_MS};
    struct timetable timetable = {0};
    int64_t start_ms = machine.uptime_ms;
    for (int64_t run = 0; run < 42 * 24 * 60; run++) {
        assert_true(timetable_take(&timetable, &schedule, now()));
        assert_in_range(machine.uptime_ms - start_ms - run * MINUTE_MS, 0, 999);
        assert_false(timetable_take(&timetable, &schedule, now()));
        machine.wall_ms += chance(1000) ? 0 : HOUR_MS;
        machine_wait(timetable.due_ms - machine.uptime_ms + chance(1000));
    }
    assert_int_equal(timetable.missed_count, 0);
}

TEST(a_suspend_gives_one_run_and_counts_the_rest)
{
    begin(NULL);
    const struct schedule schedule = {.every_ms = MINUTE_MS};
    struct timetable timetable = {0};
    assert_true(timetable_take(&timetable, &schedule, now()));
    machine_wait(DAY_MS + 20 * SECOND_MS);
    assert_true(timetable_take(&timetable, &schedule, now()));
    assert_false(timetable_take(&timetable, &schedule, now()));
    assert_int_equal(timetable.missed_count, 24 * 60 - 1);
    assert_int_equal(timetable.due_ms - machine.uptime_ms, 40 * SECOND_MS);
}

TEST(each_time_of_day_runs_once_a_day_through_a_year_of_daylight_saving)
{
    static const char *const zones[] = {"UTC",
                                        BERLIN,
                                        "Europe/Berlin",
                                        "America/Santiago",
                                        "Australia/Lord_Howe",
                                        "Pacific/Kiritimati"};
    static const char *const times[] = {"00:00", "01:59:59", "02:00", "2:30", "03:00", "23:30"};
    for (size_t i = 0; i < COUNT_OF(zones) * COUNT_OF(times); i++) {
        begin("2039-01-01T05:17:00Z");
        const struct schedule schedule =
            daily(times[i % COUNT_OF(times)], zones[i / COUNT_OF(times)]);
        struct timetable timetable = {0};
        int64_t first_day = 0;
        unsigned shifted_count = 0;
        assert_false(timetable_take(&timetable, &schedule, now()));
        for (int64_t run = 0; run < 365; run++) {
            machine_wait(timetable.due_ms - machine.wall_ms);
            assert_true(timetable_take(&timetable, &schedule, now()));
            int64_t since_s = machine.wall_ms / 1000 +
                              zone_offset_s(schedule.zone, machine.wall_ms / 1000) -
                              schedule.at.seconds[0];
            first_day = run ? first_day : since_s / 86400;
            assert_int_equal(since_s / 86400, first_day + run);
            assert_in_range(since_s % 86400, 0, 3600);
            shifted_count += since_s % 86400 != 0;
        }
        assert_in_range(shifted_count, 0, 1);
    }
}

TEST(a_skipped_time_runs_an_hour_on_and_a_repeated_one_the_first_time)
{
    const int32_t half_past_two = 9000;
    begin("2030-03-30T12:00:00Z");
    assert_string_equal(
        units_format_time(timetable_next_ms(half_past_two, BERLIN, machine.wall_ms)).text,
        "2030-03-31T01:30:00Z");
    begin("2030-10-26T12:00:00Z");
    int64_t first_ms = timetable_next_ms(half_past_two, BERLIN, machine.wall_ms);
    assert_string_equal(units_format_time(first_ms).text, "2030-10-27T00:30:00Z");
    assert_string_equal(units_format_time(timetable_next_ms(half_past_two, BERLIN, first_ms)).text,
                        "2030-10-28T01:30:00Z");
}

TEST(steps_of_the_clock_neither_repeat_a_run_nor_lose_the_rhythm)
{
    begin("2030-01-01T05:59:00Z");
    const struct schedule schedule = daily("06:00, 18:00", "utc");
    struct timetable timetable = {0};
    machine.is_synchronised = false;
    assert_false(timetable_take(&timetable, &schedule, now()));
    machine.is_synchronised = true;
    assert_false(timetable_take(&timetable, &schedule, now()));
    machine.wall_ms += 2 * MINUTE_MS;
    assert_true(timetable_take(&timetable, &schedule, now()));
    machine.wall_ms -= HOUR_MS;
    assert_false(timetable_take(&timetable, &schedule, now()));
    assert_string_equal(units_format_time(timetable.due_ms).text, "2030-01-01T18:00:00Z");

    machine.wall_ms += 365 * DAY_MS;
    assert_false(timetable_take(&timetable, &schedule, now()));
    assert_int_equal(timetable.missed_count, 1);
    machine.wall_ms -= 365 * DAY_MS;
    assert_false(timetable_take(&timetable, &schedule, now()));
    assert_in_range(timetable.due_ms - machine.wall_ms, 1, 12 * HOUR_MS);
}

TEST(spread_is_stable_and_flat_over_a_fleet_with_numbered_ids)
{
    unsigned counts[60] = {0};
    for (unsigned device = 0; device < 6000; device++) {
        int64_t delays_ms[2];
        for (int i = 0; i < 2; i++) {
            begin(NULL);
            config.id = config_printf(&config, "pump-%u", device);
            config.schedules = &(struct schedule){
                .name = "flow", .key = "<id>.<name>", .delay_ms = 7, .spread_ms = HOUR_MS};
            assert_true(schedules_identify(&config, &error));
            delays_ms[i] = config.schedules->delay_ms - 7;
        }
        assert_int_equal(delays_ms[0], delays_ms[1]);
        assert_in_range(delays_ms[0], 0, HOUR_MS - 1);
        counts[delays_ms[0] / MINUTE_MS]++;
    }
    for (size_t minute = 0; minute < COUNT_OF(counts); minute++)
        assert_in_range(counts[minute], 65, 135);
}

TEST(what_is_no_time_or_zone_is_refused)
{
    static const char *const times[] = {
        "6", "25:00", "06:60", "6:0", "06:00:", "6:00pm", "06.00", "06:00-07:00", "06:0007:00"};
    static const char *const windows[] = {"06:00", "06:00 07:00", "06:00-06:00", "06:00-"};
    static const char *const zones[] = {"Europe/Berlim",
                                        "UTC+2",
                                        "+02:00",
                                        "Europe",
                                        "XYZ5XDT",
                                        "tzdata.zi",
                                        "CET+1",
                                        "GMT-2",
                                        "CET-1CEST,M3.5,M10.5",
                                        "CET-1CEST,March,October"};
    static const char *const rules[] = {"<+03>-3",
                                        "GMT0",
                                        "ChST-10",
                                        "IST-5:30",
                                        "<-04>4<-03>,M9.1.6/24,M4.1.6/24",
                                        "IST-1GMT0,M10.5.0,M3.5.0/1",
                                        "<-02>2<-01>,M3.5.0/-1,M10.5.0/0"};
    struct day_times parsed;
    const char *zone;
    begin(NULL);
    for (size_t i = 0; i < COUNT_OF(times); i++)
        assert_false(times_parse(&config, times[i], false, &parsed, &error));
    for (size_t i = 0; i < COUNT_OF(windows); i++)
        assert_false(times_parse(&config, windows[i], true, &parsed, &error));
    for (size_t i = 0; i < COUNT_OF(zones); i++)
        assert_false(times_parse_zone(&config, zones[i], &zone, &error));
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        assert_true(times_parse_zone(&config, rules[i], &zone, &error) && zone == rules[i]);
    assert_true(times_parse(&config, "22:00 \u2013 24:00,1:00-2:00", true, &parsed, &error));
    assert_memory_equal(parsed.seconds, ((int32_t[]){79200, 0, 3600, 7200}), 4 * sizeof(int32_t));
}

struct usage {
    unsigned opening_count;
    int64_t open_ms;
};

/* A link that connects at once, and has nothing to send. */
static struct usage run_link(struct uploads *uploads, int64_t duration_ms)
{
    struct usage usage = {0};
    struct traffic traffic = {.is_quiet = true};
    for (int64_t end_ms = machine.uptime_ms + duration_ms; machine.uptime_ms < end_ms;) {
        bool is_open =
            uploads_decide(uploads, &config.upload, config.id, now(), traffic) != REACH_NONE;
        int64_t step_ms =
            is_open == traffic.is_connected ? uploads_remaining_ms(uploads, now()) : 1;
        usage.opening_count += is_open && !traffic.is_connected;
        usage.open_ms += is_open ? step_ms : 0;
        traffic.is_connected = is_open;
        machine_wait(step_ms);
    }
    return usage;
}

TEST(an_interval_opens_the_link_so_often_and_no_longer_than_it_takes)
{
    begin(NULL);
    config.upload.interval_ms = 6 * HOUR_MS;
    struct usage usage = run_link(&(struct uploads){0}, 28 * DAY_MS);
    assert_int_equal(usage.opening_count, 28 * 4);
    assert_int_equal(usage.open_ms, 28 * 4);
}

TEST(windows_open_each_day_over_midnight_and_through_daylight_saving)
{
    static const char *const starts[] = {"2030-03-20T12:00:00Z", "2030-10-20T12:00:00Z"};
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        begin(starts[i]);
        config.upload.zone = BERLIN;
        assert_true(
            times_parse(&config, "23:30-00:30 02:45-03:05", true, &config.upload.windows, &error));
        struct usage usage = run_link(&(struct uploads){0}, 28 * DAY_MS);
        assert_int_equal(usage.opening_count, 28 * 2);
        assert_in_range(usage.open_ms, 28 * 72 * MINUTE_MS, 28 * 80 * MINUTE_MS);
    }
}

TEST(with_windows_and_no_clock_it_uploads_once_a_day)
{
    begin(NULL);
    assert_true(times_parse(&config, "02:00-03:00", true, &config.upload.windows, &error));
    assert_int_equal(run_link(&(struct uploads){0}, 7 * DAY_MS).opening_count, 7);
}

TEST(an_upload_outlasts_a_lost_link_and_only_a_new_high_message_opens_another)
{
    static const struct {
        struct traffic traffic;
        enum reach reach;
    } turns[] = {
        {{0}, REACH_ALL},
        {{.is_connected = true, .has_more = true}, REACH_ALL},
        {{.is_connected = true}, REACH_HIGH},
        {{0}, REACH_ALL},
        {{.is_connected = true}, REACH_HIGH},
        {{.is_connected = true, .is_quiet = true, .is_set_back = true}, REACH_ALL},
        {{.is_connected = true, .is_blocked = true, .high_mark = 1}, REACH_HIGH},
        {{.is_connected = true, .is_blocked = true}, REACH_NONE},
        {{.high_mark = 1}, REACH_HIGH},
        {{.is_connected = true, .is_quiet = true, .high_mark = 1}, REACH_NONE},
        {{.high_mark = 1}, REACH_NONE},
        {{.high_mark = 2}, REACH_HIGH},
    };
    struct uploads uploads = {0};
    begin(NULL);
    config.upload.interval_ms = HOUR_MS;
    for (size_t i = 0; i < COUNT_OF(turns); i++)
        assert_int_equal(
            uploads_decide(&uploads, &config.upload, config.id, now(), turns[i].traffic),
            turns[i].reach);
}

TEST(a_refused_high_message_is_tried_again_with_growing_pauses)
{
    struct uploads uploads = {0};
    begin(NULL);
    config.upload.interval_ms = 30 * DAY_MS;
    uploads_decide(&uploads, &config.upload, config.id, now(), (struct traffic){0});
    for (int try = 0; try < 20; try++) {
        const struct traffic refused = {.is_connected = true, .is_quiet = true, .high_mark = 1};
        assert_int_equal(uploads_decide(&uploads, &config.upload, config.id, now(), refused),
                         REACH_NONE);
        assert_in_range(uploads_remaining_ms(&uploads, now()),
                        try < 6 ? 30 * SECOND_MS : 30 * MINUTE_MS, try ? HOUR_MS : MINUTE_MS);
        machine_wait(uploads_remaining_ms(&uploads, now()));
        assert_int_equal(uploads_decide(&uploads, &config.upload, config.id, now(),
                                        (struct traffic){.high_mark = 1}),
                         REACH_HIGH);
    }
}

TEST(a_pace_holds_its_rate_and_saves_nothing_up)
{
    for (int64_t rate = 3; rate < 100000; rate *= 7) {
        struct pace pace = {.rate = rate};
        int64_t count = 0;
        for (int64_t now_ms = HOUR_MS; now_ms < HOUR_MS + 10 * SECOND_MS; now_ms++)
            for (; now_ms >= pace_due_ms(&pace); count++)
                pace_count(&pace, now_ms);
        assert_in_range(count, 10 * rate - rate / 100, 10 * rate);
    }
}

SUITE(test_schedule)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_does_not_drift_over_six_weeks_of_late_wake_ups_and_clock_steps),
        cmocka_unit_test(a_suspend_gives_one_run_and_counts_the_rest),
        cmocka_unit_test(each_time_of_day_runs_once_a_day_through_a_year_of_daylight_saving),
        cmocka_unit_test(a_skipped_time_runs_an_hour_on_and_a_repeated_one_the_first_time),
        cmocka_unit_test(steps_of_the_clock_neither_repeat_a_run_nor_lose_the_rhythm),
        cmocka_unit_test(spread_is_stable_and_flat_over_a_fleet_with_numbered_ids),
        cmocka_unit_test(what_is_no_time_or_zone_is_refused),
        cmocka_unit_test(an_interval_opens_the_link_so_often_and_no_longer_than_it_takes),
        cmocka_unit_test(windows_open_each_day_over_midnight_and_through_daylight_saving),
        cmocka_unit_test(with_windows_and_no_clock_it_uploads_once_a_day),
        cmocka_unit_test(an_upload_outlasts_a_lost_link_and_only_a_new_high_message_opens_another),
        cmocka_unit_test(a_refused_high_message_is_tried_again_with_growing_pauses),
        cmocka_unit_test(a_pace_holds_its_rate_and_saves_nothing_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
