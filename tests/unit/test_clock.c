/* What is left of a delay after steps of the clock and reboots, as the outbox hands it out. */
#include "base/units.h"
#include "delay/timing.h"
#include "support/fake_machine.h"
#include "support/rig.h"
#include "support/testing.h"

#define YEAR_2040_MS INT64_C(2208988800000)

static void look_at_clock(void)
{
    timekeeper_update(&rig.timekeeper, &rig.config.clock);
}

static void set_clock(int64_t wall_ms)
{
    machine.wall_ms = wall_ms;
    machine.is_synchronised = true;
    look_at_clock();
}

static void accept_message(struct message message)
{
    message.id = span_of("id");
    message.accepted = timekeeper_now(&rig.timekeeper);
    spool_begin(rig.spool);
    assert_true(spool_accept(rig.spool, &message, &rig.error));
    assert_true(spool_commit(rig.spool, &rig.error));
}

static bool take_message(struct message *message)
{
    outbox_rewind(rig.outboxes[TARGET_TELEMETRY]);
    return outbox_next(rig.outboxes[TARGET_TELEMETRY], 1, message);
}

/* Each reading is cut to the millisecond, so one more is left than a subtraction gives. */
static void assert_remaining(int64_t expected_ms)
{
    struct message message;
    assert_true(take_message(&message));
    assert_in_range(timing_remaining_ms(&message, timekeeper_now(&rig.timekeeper)), expected_ms,
                    expected_ms + 1);
}

TEST(a_step_of_a_year_either_way_changes_no_delay)
{
    for (int direction = -1; direction <= 1; direction += 2) {
        rig_reset(1, MIB);
        set_clock(YEAR_2040_MS);
        accept_message((struct message){.delay_ms = 10000});
        rig_wait(3000);
        set_clock(YEAR_2040_MS + 365 * DAY_MS * direction);
        rig_restart();
        assert_remaining(7000);
    }
}

TEST(across_a_reboot_the_wall_clock_counts_only_if_trusted_on_both_sides)
{
    for (int trust = 0; trust < 4; trust++) {
        rig_reset(1, MIB);
        machine.wall_ms = YEAR_2040_MS;
        machine.is_synchronised = trust & 1;
        look_at_clock();
        accept_message((struct message){.delay_ms = DAY_MS});
        rig_reboot();
        machine.wall_ms = YEAR_2040_MS + HOUR_MS;
        machine.is_synchronised = trust & 2;
        look_at_clock();
        assert_remaining(DAY_MS - (trust == 3 ? HOUR_MS : machine.uptime_ms));
    }
}

TEST(a_clock_that_went_back_over_a_reboot_adds_no_delay)
{
    rig_reset(1, MIB);
    set_clock(YEAR_2040_MS);
    accept_message((struct message){.delay_ms = DAY_MS});
    rig_reboot();
    set_clock(YEAR_2040_MS - HOUR_MS);
    assert_remaining(DAY_MS - machine.uptime_ms);
}

TEST(a_correction_before_a_reboot_is_no_time_that_has_passed)
{
    rig_reset(1, MIB);
    set_clock(YEAR_2040_MS - 365 * DAY_MS);
    accept_message((struct message){.delay_ms = DAY_MS});
    set_clock(YEAR_2040_MS);
    rig_wait(2000);
    rig_reboot();
    set_clock(YEAR_2040_MS + HOUR_MS);
    assert_remaining(DAY_MS - HOUR_MS);
}

TEST(a_boot_that_only_one_side_can_name_is_taken_as_the_same)
{
    const struct instant named = {7, DAY_MS, 0};
    const struct instant nameless = {0, DAY_MS, 0};
    assert_int_equal(timing_elapsed_ms(named, nameless), 0);
    assert_int_equal(timing_elapsed_ms(nameless, named), 0);
}

TEST(a_command_from_a_boot_with_no_date_still_gets_its_deadline)
{
    struct message message = {
        .target = TARGET_COMMANDS, .delay_ms = HOUR_MS, .expire_ms = 1, .accepted = {1, 5000, 0}};
    assert_int_equal(timing_due_ms(&message, (struct instant){2, MINUTE_MS + 1, YEAR_2040_MS}),
                     YEAR_2040_MS + 59 * MINUTE_MS);
}

TEST(a_message_gets_its_date_once_the_clock_is_set_and_keeps_it)
{
    struct message message;
    rig_reset(1, MIB);
    accept_message((struct message){0});
    assert_true(take_message(&message));
    assert_int_equal(message.accepted.wall_ms, 0);

    rig_wait(HOUR_MS);
    set_clock(YEAR_2040_MS);
    rig_wait(2000);
    rig_reboot();
    assert_true(take_message(&message));
    assert_int_equal(message.accepted.wall_ms, YEAR_2040_MS - HOUR_MS);
}

TEST(a_clock_that_is_set_in_a_later_boot_dates_nothing)
{
    struct message message;
    rig_reset(1, MIB);
    accept_message((struct message){0});
    rig_reboot();
    set_clock(YEAR_2040_MS);
    assert_true(take_message(&message));
    assert_int_equal(message.accepted.wall_ms, 0);
}

TEST(trust_outlasts_the_kernels_flag_and_a_restart_but_not_a_reboot)
{
    rig_reset(1, MIB);
    set_clock(YEAR_2040_MS);
    rig_wait(2000);
    machine.is_synchronised = false;
    rig_restart();
    look_at_clock();
    assert_true(rig.timekeeper.trusted);
    rig_reboot();
    look_at_clock();
    assert_false(rig.timekeeper.trusted);
}

TEST(a_time_waits_for_a_trusted_clock)
{
    struct message message;
    rig_reset(1, MIB);
    accept_message((struct message){.at_ms = YEAR_2040_MS + MINUTE_MS});
    assert_false(take_message(&message));
    set_clock(YEAR_2040_MS);
    assert_remaining(MINUTE_MS);
}

/* Refusing it makes the spool store a copy, which has the date of its acceptance. */
TEST(a_far_time_that_was_accepted_before_the_clock_was_set_comes_at_that_time)
{
    const int64_t year_2026_ms = INT64_C(1767225600000);
    const int64_t year_2050_ms = INT64_C(2524608000000);
    struct message message;
    rig_reset(1, MIB);
    accept_message((struct message){.at_ms = year_2050_ms});
    set_clock(year_2026_ms);
    rig_wait(2000);
    assert_false(take_message(&message));

    rig_reboot();
    set_clock(year_2050_ms - MESSAGE_MAX_DELAY_MS - MINUTE_MS);
    assert_false(take_message(&message));
    rig_wait(2 * MINUTE_MS);
    assert_remaining(MESSAGE_MAX_DELAY_MS - MINUTE_MS);

    outbox_refuse(rig.outboxes[TARGET_TELEMETRY], 1, false);
    outbox_settle(rig.outboxes[TARGET_TELEMETRY]);
    rig_wait(HOUR_MS);
    assert_remaining(MESSAGE_MAX_DELAY_MS - MINUTE_MS - HOUR_MS);
    assert_int_equal(rig_total(COUNT_DAMAGED), 0);
}

TEST(a_message_expires_only_on_time_that_is_known_to_have_passed)
{
    struct message message;
    rig_reset(1, MIB);
    accept_message((struct message){.delay_ms = 1000, .expire_ms = MINUTE_MS});
    machine.wall_ms += DAY_MS;
    rig_wait(MINUTE_MS);
    assert_true(take_message(&message));
    rig_wait(2000);
    assert_false(take_message(&message));
    outbox_settle(rig.outboxes[TARGET_TELEMETRY]);
    assert_int_equal(rig_total(COUNT_EXPIRED), 1);
}

SUITE(test_clock)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_step_of_a_year_either_way_changes_no_delay),
        cmocka_unit_test(across_a_reboot_the_wall_clock_counts_only_if_trusted_on_both_sides),
        cmocka_unit_test(a_clock_that_went_back_over_a_reboot_adds_no_delay),
        cmocka_unit_test(a_correction_before_a_reboot_is_no_time_that_has_passed),
        cmocka_unit_test(a_boot_that_only_one_side_can_name_is_taken_as_the_same),
        cmocka_unit_test(a_command_from_a_boot_with_no_date_still_gets_its_deadline),
        cmocka_unit_test(a_message_gets_its_date_once_the_clock_is_set_and_keeps_it),
        cmocka_unit_test(a_clock_that_is_set_in_a_later_boot_dates_nothing),
        cmocka_unit_test(trust_outlasts_the_kernels_flag_and_a_restart_but_not_a_reboot),
        cmocka_unit_test(a_time_waits_for_a_trusted_clock),
        cmocka_unit_test(a_far_time_that_was_accepted_before_the_clock_was_set_comes_at_that_time),
        cmocka_unit_test(a_message_expires_only_on_time_that_is_known_to_have_passed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
