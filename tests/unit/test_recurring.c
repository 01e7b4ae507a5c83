/* Recurring commands through the real scheduler, inbox and runner, on a disk that loses power or
 * fails at any write. */
#include "base/units.h"
#include "schedule/scheduler.h"
#include "support/command_rig.h"
#include "support/fake_machine.h"
#include "support/rig.h"
#include "support/sim_disk.h"
#include "support/testing.h"

#include <stdio.h>

#define EVERY_MS (10 * MINUTE_MS)

enum {
    RUN_COUNT = 6,
};

static struct {
    struct schedule schedule;
    struct scheduler scheduler;
    struct config config;
    int64_t start_ms; /* run N is due N intervals after it */
    char reason[80];  /* of the last that was missed */
} site;

/* The rig wants a number as the id, and a body that follows from that. */
static bool take(void *owner, const struct occurrence *occurrence)
{
    (void)owner;
    unsigned number = (unsigned)((occurrence->due_ms - site.start_ms) / EVERY_MS);
    char id[12];
    snprintf(id, sizeof id, "%u", number);
    struct schedule schedule = *occurrence->schedule;
    const char body[] = {(char)number, '\0'};
    schedule.body = body;
    struct occurrence numbered = *occurrence;
    numbered.id = span_of(id);
    numbered.schedule = &schedule;
    if (occurrence->missed_reason)
        snprintf(site.reason, sizeof site.reason, "%s", occurrence->missed_reason);
    while (commands.order_count <= number)
        command_rig_plan(KIND_ONCE);
    struct occurrence_sink sink = command_service_occurrence_sink(&commands.service);
    return sink.take(sink.owner, &numbered);
}

static void open_scheduler(void)
{
    config_free(&site.config);
    site.config = (struct config){.id = "pump-7", .schedules = &site.schedule};
    const struct sampler_services services = {
        .config = &site.config, .timekeeper = &rig.timekeeper, .commands = {.take = take}};
    scheduler_open(&site.scheduler, &services, rig.state.root);
    scheduler_configure(&site.scheduler, &site.config);
}

static void begin(uint64_t seed, int64_t catch_up_ms)
{
    command_rig_reset(seed, MIB);
    commands.body_bytes = 1;
    site.start_ms = machine.wall_ms - machine.wall_ms % EVERY_MS;
    site.schedule = (struct schedule){.name = "tick",
                                      .every_ms = EVERY_MS,
                                      .is_aligned = true,
                                      .command = "once",
                                      .catch_up_ms = catch_up_ms};
    open_scheduler();
    scheduler_step(&site.scheduler);
}

static void reboot_after(int64_t off_ms)
{
    machine_wait(off_ms);
    command_rig_reboot();
    open_scheduler();
}

static void take_turns(unsigned count)
{
    for (; count && !disk.is_off; count--) {
        scheduler_step(&site.scheduler);
        command_rig_turn(0, 1);
        command_rig_publish();
    }
}

/* Runs until the last due time has passed. After a cut, the board is off for `off_ms`. */
static void run(int64_t off_ms)
{
    while (machine.wall_ms < site.start_ms + RUN_COUNT * EVERY_MS + 5 * MINUTE_MS) {
        rig_wait(10 * SECOND_MS);
        take_turns(2);
        if (disk.is_off)
            reboot_after(off_ms);
    }
    disk.cut_at_step = disk.fail_at_step = 0;
    take_turns(20);
}

static unsigned count_status(const char *status, unsigned starts)
{
    unsigned count = 0;
    for (unsigned number = 1; number <= RUN_COUNT; number++)
        count += strcmp(command_rig_status(number), status) == 0 &&
                 commands.orders[number].starts == starts;
    return count;
}

/* Returns how many were missed in all. */
static unsigned break_each_step(bool cuts_power, int64_t catch_up_ms, int64_t off_ms)
{
    begin(1, catch_up_ms);
    uint64_t first_step = disk.steps + 1;
    run(0);
    assert_int_equal(count_status("done", 1), RUN_COUNT);
    uint64_t step_count = disk.steps - first_step;
    uint64_t run_count = rounds(2 * (unsigned)step_count);
    unsigned missed_count = 0;
    for (uint64_t i = 0; i < run_count; i++) {
        begin(i, catch_up_ms);
        *(cuts_power ? &disk.cut_at_step : &disk.fail_at_step) =
            first_step + i * step_count / run_count;
        run(off_ms);
        assert_null(rig.violation);
        /* Nobody can know whether a handler ran whose start the cut has met. */
        unsigned interrupted_count =
            count_status("interrupted", 0) + count_status("interrupted", 1);
        assert_in_range(interrupted_count, 0, 1);
        assert_int_equal(count_status("done", 1) + count_status("missed", 0) + interrupted_count,
                         RUN_COUNT);
        missed_count += count_status("missed", 0);
    }
    return missed_count;
}

TEST(a_power_cut_at_any_write_neither_loses_nor_repeats_a_run)
{
    assert_int_equal(break_each_step(true, HOUR_MS, 25 * MINUTE_MS), 0);
}

TEST(nor_does_a_write_that_fails)
{
    assert_int_equal(break_each_step(false, HOUR_MS, 0), 0);
}

TEST(what_a_long_cut_has_prevented_is_reported_once)
{
    assert_true(break_each_step(true, 0, 25 * MINUTE_MS) > 0);
}

TEST(a_command_that_is_stored_and_not_started_does_not_run_after_its_catch_up)
{
    begin(1, 2 * MINUTE_MS);
    rig_wait(site.start_ms + EVERY_MS - machine.wall_ms);
    scheduler_step(&site.scheduler);
    reboot_after(5 * MINUTE_MS);
    take_turns(5);
    assert_int_equal(count_status("missed", 0), 1);
}

TEST(one_report_stands_for_a_long_outage)
{
    begin(1, 0);
    reboot_after(365 * DAY_MS);
    take_turns(30);
    assert_string_equal(command_rig_status(1), "missed");
    assert_int_equal(commands.order_count, 2);
    assert_contains(site.reason, "so was every later run before 2028-01-15T08:00");
}

TEST(a_step_back_repeats_nothing_and_a_wrong_year_stops_nothing)
{
    begin(1, 0);
    run(0);
    machine.wall_ms -= 3 * EVERY_MS;
    run(0);
    assert_null(rig.violation);
    assert_int_equal(count_status("done", 1), RUN_COUNT);

    machine.wall_ms = site.start_ms - 365 * DAY_MS;
    scheduler_step(&site.scheduler);
    assert_int_equal(sampler_due_ms(scheduler_samplers(&site.scheduler)),
                     machine.wall_ms + EVERY_MS);
}

SUITE(test_recurring)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_power_cut_at_any_write_neither_loses_nor_repeats_a_run),
        cmocka_unit_test(nor_does_a_write_that_fails),
        cmocka_unit_test(what_a_long_cut_has_prevented_is_reported_once),
        cmocka_unit_test(a_command_that_is_stored_and_not_started_does_not_run_after_its_catch_up),
        cmocka_unit_test(one_report_stands_for_a_long_outage),
        cmocka_unit_test(a_step_back_repeats_nothing_and_a_wrong_year_stops_nothing),
    };
    int failed_count = cmocka_run_group_tests(tests, NULL, NULL);
    config_free(&site.config);
    return failed_count;
}
