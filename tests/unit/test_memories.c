/* How long the inbox keeps ids and cancels, and what it says when it cannot, in simulated time. */
#include "base/units.h"
#include "support/command_rig.h"
#include "support/fake_machine.h"
#include "support/rig.h"
#include "support/testing.h"

static void take_turns(unsigned count)
{
    while (count--) {
        command_rig_turn(32, 2);
        command_rig_publish();
    }
}

static void run_plain_commands(unsigned count)
{
    while (count--) {
        command_rig_order(KIND_PLAIN, 0);
        take_turns(1);
    }
    take_turns(4);
}

static void send_again(unsigned number)
{
    command_rig_send(number);
    take_turns(4);
}

static void wait_and_look(int64_t duration_ms)
{
    rig_wait(duration_ms);
    take_turns(40);
}

static size_t count_of(enum stage stage)
{
    return inbox_stats(commands.inbox).counts[stage];
}

TEST(ids_are_kept_for_ten_minutes_and_the_last_1024_for_ever)
{
    command_rig_reset(1, 4 * MIB);
    run_plain_commands(1500);
    wait_and_look(9 * MINUTE_MS);
    command_rig_reboot();
    send_again(0);
    assert_int_equal(commands.orders[0].starts, 1);
    assert_int_equal(commands.orders[0].duplicate_count, 1);

    wait_and_look(3650 * DAY_MS);
    assert_int_equal(count_of(STAGE_HANDLED), 1024);
    command_rig_reboot();
    send_again(1500 - 1000);
    assert_int_equal(commands.orders[1500 - 1000].starts, 1);
    assert_int_equal(rig_total(COUNT_IDS_FORGOTTEN), 0);
    assert_null(rig.violation);
    send_again(1);
    assert_int_equal(commands.orders[1].starts, 2);
}

TEST(ids_that_find_no_room_are_counted)
{
    command_rig_reset(1, 64 * KIB);
    run_plain_commands(600);
    assert_in_range(count_of(STAGE_HANDLED), 100, 400);
    assert_int_equal(rig_total(COUNT_IDS_FORGOTTEN), 600 - count_of(STAGE_HANDLED));

    /* What is forgotten stays so, and is not counted again. */
    uint64_t forgotten_count = rig_total(COUNT_IDS_FORGOTTEN);
    spool_save(rig.spool);
    command_rig_restart();
    take_turns(4);
    assert_int_equal(rig_total(COUNT_IDS_FORGOTTEN), forgotten_count);
}

TEST(commands_that_a_lost_connection_still_holds_run_once_however_many_pass_them)
{
    command_rig_reset(1, 64 * KIB);
    for (int i = 0; i < 32; i++)
        command_rig_order(KIND_ONCE, 0);
    command_rig_deliver(32);
    command_service_commit(&commands.service);
    command_rig_lose_connection();

    for (int hour = 0; hour < 3; hour++) {
        run_plain_commands(400);
        command_rig_reboot();
        rig_wait(HOUR_MS);
    }
    command_rig_notice_loss();
    assert_int_equal(command_rig_drain(), 0);
    assert_null(rig.violation);
    for (unsigned number = 0; number < 32; number++)
        assert_int_equal(commands.orders[number].starts + commands.orders[number].duplicate_count,
                         1);
}

TEST(an_unacknowledged_command_outlasts_the_holds_that_end_after_it)
{
    command_rig_reset(1, 64 * KIB);
    commands.body_bytes = 1;
    while (commands.order_count < 250)
        command_rig_order(KIND_HELD, HOUR_MS);
    take_turns(20);
    unsigned number = command_rig_order(KIND_ONCE, 0);
    command_rig_deliver(1);
    command_service_commit(&commands.service);
    command_rig_lose_connection();
    take_turns(4);
    rig_wait(HOUR_MS);
    take_turns(300);
    assert_true(rig_total(COUNT_IDS_FORGOTTEN) > 0);

    command_rig_notice_loss();
    assert_int_equal(command_rig_drain(), 0);
    assert_int_equal(commands.orders[number].starts, 1);
    assert_null(rig.violation);
}

/* Each second has ten cancels, and the orders that were cancelled half an hour before. */
TEST(a_shop_may_cancel_ten_orders_a_second_half_an_hour_ahead)
{
    skip_at_low_effort();
    const unsigned ahead_count = 10 * 30 * 60;
    const unsigned order_count = ahead_count + rounds(6000);
    command_rig_reset(1, 4 * MIB);
    command_rig_use_cancel_queue();
    commands.remember_ms = HOUR_MS;
    for (unsigned number = 0; number < order_count + ahead_count; number++) {
        if (number < order_count)
            command_rig_cancel(command_rig_plan(KIND_PLAIN));
        if (number >= ahead_count)
            command_rig_send(number - ahead_count);
        if (number == ahead_count)
            command_rig_reboot();
        if (number % 10 == 9) {
            take_turns(1);
            rig_wait(SECOND_MS);
        }
    }
    assert_int_equal(command_rig_drain(), 0);
    assert_null(rig.violation);
    assert_int_equal(commands.last_process, 0);
    assert_int_equal(count_of(STAGE_NOTICE), 0);
    assert_int_equal(rig_total(COUNT_IDS_FORGOTTEN) + rig_total(COUNT_CANCELS_FORGOTTEN), 0);
}

TEST(a_cancel_is_kept_for_years_unless_it_says_how_long)
{
    command_rig_reset(1, 64 * KIB);
    command_rig_cancel(command_rig_plan(KIND_PLAIN));
    take_turns(4);
    commands.remember_ms = HOUR_MS;
    command_rig_cancel(command_rig_plan(KIND_PLAIN));
    take_turns(4);
    wait_and_look(59 * MINUTE_MS);
    assert_int_equal(count_of(STAGE_NOTICE), 2);

    command_rig_reboot();
    wait_and_look(3650 * DAY_MS);
    assert_int_equal(count_of(STAGE_NOTICE), 1);
    assert_false(commands.orders[1].is_forgotten);
    send_again(0);
    assert_string_equal(command_rig_status(0), "cancelled");
}

TEST(a_cancel_outlasts_its_time_while_its_command_waits_on_the_broker)
{
    command_rig_reset(1, 64 * KIB);
    commands.remember_ms = MINUTE_MS;
    command_rig_cancel(command_rig_plan(KIND_PLAIN));
    take_turns(4);
    command_rig_hang_up();
    for (int i = 0; i < 100; i++)
        command_rig_order(KIND_PLAIN, 0);
    command_rig_send(0);
    rig_wait(DAY_MS);
    command_service_end_turn(&commands.service);

    assert_int_equal(command_rig_drain(), 0);
    assert_string_equal(command_rig_status(0), "cancelled");
}

TEST(a_cancel_that_finds_no_room_is_counted_and_its_sender_is_told)
{
    command_rig_reset(1, 64 * KIB);
    while (commands.order_count < 1000) {
        command_rig_cancel(command_rig_plan(KIND_PLAIN));
        take_turns(1);
    }
    take_turns(4);
    unsigned forgotten_count = 1000 - (unsigned)count_of(STAGE_NOTICE);
    assert_in_range(forgotten_count, 400, 700);
    assert_int_equal(rig_total(COUNT_CANCELS_FORGOTTEN), forgotten_count);
    for (unsigned number = 0; number < 1000; number++)
        assert_int_equal(commands.orders[number].is_forgotten, number < forgotten_count);
}

TEST(memories_give_way_to_a_command_that_would_otherwise_never_fit)
{
    command_rig_reset(1, 64 * KIB);
    run_plain_commands(200);
    for (int i = 0; i < 400; i++) {
        command_rig_cancel(command_rig_plan(KIND_PLAIN));
        take_turns(1);
    }
    commands.body_bytes = 16 * KIB;
    unsigned number = command_rig_order(KIND_PLAIN, 0);
    command_rig_drain();
    assert_string_equal(command_rig_status(number), "done");
    assert_true(count_of(STAGE_NOTICE) > 200);
}

TEST(a_cancel_outlasts_its_time_while_a_command_is_stuck)
{
    command_rig_reset(1, 64 * KIB);
    commands.remember_ms = MINUTE_MS;
    command_rig_cancel(command_rig_plan(KIND_PLAIN));
    take_turns(4);
    commands.callbacks.set_has_stuck(commands.callbacks.owner, true);
    wait_and_look(HOUR_MS);
    assert_int_equal(count_of(STAGE_NOTICE), 1);
    commands.callbacks.set_has_stuck(commands.callbacks.owner, false);
    wait_and_look(HOUR_MS);
    assert_int_equal(count_of(STAGE_NOTICE), 0);
}

SUITE(test_memories)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ids_are_kept_for_ten_minutes_and_the_last_1024_for_ever),
        cmocka_unit_test(ids_that_find_no_room_are_counted),
        cmocka_unit_test(
            commands_that_a_lost_connection_still_holds_run_once_however_many_pass_them),
        cmocka_unit_test(an_unacknowledged_command_outlasts_the_holds_that_end_after_it),
        cmocka_unit_test(a_shop_may_cancel_ten_orders_a_second_half_an_hour_ahead),
        cmocka_unit_test(a_cancel_is_kept_for_years_unless_it_says_how_long),
        cmocka_unit_test(a_cancel_outlasts_its_time_while_its_command_waits_on_the_broker),
        cmocka_unit_test(a_cancel_that_finds_no_room_is_counted_and_its_sender_is_told),
        cmocka_unit_test(memories_give_way_to_a_command_that_would_otherwise_never_fit),
        cmocka_unit_test(a_cancel_outlasts_its_time_while_a_command_is_stuck),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
