/* The inbox's cap, memory, order and timers, in simulated time. */
#include "base/units.h"
#include "support/command_rig.h"
#include "support/fake_machine.h"
#include "support/rig.h"
#include "support/sim_disk.h"
#include "support/testing.h"

static void take_turns(unsigned count)
{
    while (count--)
        command_rig_turn(32, 2);
}

static void assert_all_is_answered(void)
{
    assert_int_equal(command_rig_drain(), 0);
    assert_null(rig.violation);
}

TEST(max_size_is_a_hard_cap_and_a_full_inbox_loses_nothing)
{
    for (uint64_t seed = 0; seed < rounds(6); seed++) {
        command_rig_reset(seed, 64 * KIB);
        rig.config.commands.results_key = "";
        commands.body_bytes = seed == 0 ? 16 * KIB : seed == 1 ? 3000 : 0;
        for (unsigned i = 0; i < (commands.body_bytes ? 40 : 600); i++)
            command_rig_order(chance(4) ? KIND_HELD : KIND_FLAKY, 1 + chance(200000));
        command_rig_drain();
        for (unsigned number = 0; number < commands.order_count; number++)
            assert_int_equal(commands.orders[number].starts,
                             commands.orders[number].kind == KIND_HELD ? 1 : 3);
        assert_null(rig.violation);
        /* The counters share the disk. */
        assert_in_range(disk.peak_bytes, 32 * KIB, 64 * KIB + 600);
    }
}

TEST(a_full_inbox_takes_cancels_for_what_it_holds_and_for_what_it_has_left)
{
    command_rig_reset(1, 64 * KIB);
    command_rig_use_cancel_queue();
    while (commands.order_count < 800)
        command_rig_order(KIND_HELD, HOUR_MS);
    take_turns(40);
    size_t held_count = inbox_stats(commands.inbox).held_count;
    assert_in_range(held_count, 200, 700);
    assert_true(command_service_is_full(&commands.service));
    command_rig_cancel(0);
    command_rig_cancel(799);
    take_turns(2);
    assert_true(commands.orders[0].is_cancelled && commands.orders[799].is_cancelled);
    assert_all_is_answered();
    assert_string_equal(command_rig_status(0), "cancelled");
    assert_string_equal(command_rig_status(798), "done");
    assert_string_equal(command_rig_status(799), "cancelled");
}

TEST(results_wait_in_the_inbox_while_the_spool_is_full)
{
    command_rig_reset(1, 64 * KIB);
    rig.config.spool.max_size_bytes = 32 * KIB;
    command_rig_restart();
    while (commands.order_count < 300)
        command_rig_order(KIND_PLAIN, 0);
    take_turns(700);
    assert_int_equal(commands.orders[299].starts, 1);
    assert_in_range(inbox_stats(commands.inbox).unanswered_count, 100, 299);
    assert_all_is_answered();
}

TEST(successes_push_no_failure_out_of_memory)
{
    command_rig_reset(1, 64 * KIB);
    command_rig_order(KIND_BROKEN, 0);
    assert_all_is_answered();
    while (commands.order_count < 400)
        command_rig_order(KIND_PLAIN, 0);
    assert_all_is_answered();
    assert_int_equal(inbox_stats(commands.inbox).counts[STAGE_FAILED], 1);
    assert_in_range(inbox_stats(commands.inbox).counts[STAGE_HANDLED], 32, 200);
}

TEST(commands_start_by_due_time_and_then_by_arrival_even_after_compaction)
{
    command_rig_reset(1, 64 * KIB);
    rig.config.commands.concurrency = 1;
    for (unsigned number = 0; number < 60; number++)
        command_rig_order(KIND_HELD, number < 30 ? 2 * HOUR_MS : HOUR_MS);
    take_turns(5);
    assert_true(inbox_compact(commands.inbox));
    command_rig_reboot();
    machine_wait(3 * HOUR_MS);
    for (unsigned turn = 0; turn < 60; turn++) {
        take_turns(1);
        assert_int_equal(commands.last_started, (turn + 30) % 60);
    }
}

TEST(pauses_double_and_a_reboot_shortens_none)
{
    command_rig_reset(1, 64 * KIB);
    commands.handlers[KIND_BROKEN].retry_delay_ms = HOUR_MS;
    command_rig_order(KIND_BROKEN, 0);
    take_turns(2);
    for (unsigned attempt = 1; attempt <= 3; attempt++) {
        int64_t due_ms = machine.wall_ms + (HOUR_MS << (attempt - 1));
        machine_wait(10 * MINUTE_MS);
        assert_true(attempt != 2 || inbox_compact(commands.inbox));
        command_rig_reboot();
        machine_wait(due_ms - 1 - machine.wall_ms);
        take_turns(2);
        assert_int_equal(commands.orders[0].starts, attempt);
        machine_wait(5);
        take_turns(2);
        assert_int_equal(commands.orders[0].starts, attempt + 1);
    }
    assert_all_is_answered();
    assert_string_equal(command_rig_status(0), "failed");
}

TEST(a_command_that_reboots_the_board_cannot_loop)
{
    command_rig_reset(1, 64 * KIB);
    command_rig_order(KIND_PLAIN, 0);
    command_rig_order(KIND_ONCE, 0);
    for (int boots = 0; boots < 10; boots++) {
        for (int turns = 0; turns < 3; turns++) {
            command_rig_turn(2, 0);
            machine_wait(MINUTE_MS);
        }
        command_rig_reboot();
    }
    assert_all_is_answered();
    assert_int_equal(commands.orders[0].starts, 4);
    assert_int_equal(commands.orders[1].starts, 1);
    assert_string_equal(command_rig_status(0), "interrupted");
    assert_string_equal(command_rig_status(1), "interrupted");
}

TEST(damage_is_counted_once_and_takes_only_what_it_touches)
{
    command_rig_reset(1, 256 * KIB);
    while (commands.order_count < 100)
        command_rig_order(KIND_HELD, HOUR_MS);
    for (int turns = 0; turns < 4; turns++)
        command_rig_turn(32, 0);
    struct sim_node *first = NULL;
    for (struct sim_node *node = disk.nodes; node; node = node->next)
        first = strstr(node->name, ".log") && !node->is_removed ? node : first;
    first->visible.data[25] ^= 1;
    for (int restarts = 0; restarts < 3; restarts++) {
        command_rig_restart();
        take_turns(3);
        spool_save(rig.spool);
    }
    assert_int_equal(rig_total(COUNT_INBOX_DAMAGED), 1);
    assert_int_equal(command_rig_drain(), 1);
    assert_null(rig.violation);
}

TEST(a_read_only_disk_acknowledges_nothing_and_recovers_with_no_restart)
{
    command_rig_reset(1, 64 * KIB);
    command_rig_order(KIND_HELD, SECOND_MS);
    take_turns(2);
    disk.is_read_only = true;
    command_rig_order(KIND_PLAIN, 0);
    assert_int_equal(commands.queue[1].is_acknowledged + commands.orders[0].starts, 0);
    for (int turns = 0; turns < 10; turns++) {
        take_turns(1);
        machine_wait(MINUTE_MS);
    }
    assert_int_equal(commands.queue[1].is_acknowledged + commands.orders[0].starts, 0);
    assert_contains(inbox_trouble(commands.inbox)->text, "Read-only");
    disk.is_read_only = false;
    assert_all_is_answered();
}

SUITE(test_inbox)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(max_size_is_a_hard_cap_and_a_full_inbox_loses_nothing),
        cmocka_unit_test(a_full_inbox_takes_cancels_for_what_it_holds_and_for_what_it_has_left),
        cmocka_unit_test(results_wait_in_the_inbox_while_the_spool_is_full),
        cmocka_unit_test(successes_push_no_failure_out_of_memory),
        cmocka_unit_test(commands_start_by_due_time_and_then_by_arrival_even_after_compaction),
        cmocka_unit_test(pauses_double_and_a_reboot_shortens_none),
        cmocka_unit_test(a_command_that_reboots_the_board_cannot_loop),
        cmocka_unit_test(damage_is_counted_once_and_takes_only_what_it_touches),
        cmocka_unit_test(a_read_only_disk_acknowledges_nothing_and_recovers_with_no_restart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
