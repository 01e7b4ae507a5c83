/* Backlogs of commands that are larger than the inbox, in simulated time. */
#include "base/units.h"
#include "support/command_rig.h"
#include "support/fake_machine.h"
#include "support/rig.h"
#include "support/sim_disk.h"
#include "support/testing.h"

/* Cancels every 50th command, with notices that are behind the whole backlog. */
static void drain_backlog(unsigned count, size_t body_bytes)
{
    commands.body_bytes = body_bytes;
    for (unsigned i = 0; i < count; i++)
        command_rig_order(KIND_ONCE, 0);
    for (unsigned number = 0; number < count; number += 50)
        command_rig_cancel(number);
    assert_int_equal(command_rig_drain(), 0);
    assert_null(rig.violation);
    for (unsigned number = 0; number < count; number++)
        assert_int_equal(commands.orders[number].starts, number % 50 != 0);
}

TEST(a_backlog_is_downloaded_once_and_its_cancels_overtake_it)
{
    const size_t sizes_bytes[] = {10, 1000, 16 * KIB};
    for (size_t i = 0; i < COUNT_OF(sizes_bytes); i++) {
        command_rig_reset(1, 64 * KIB);
        command_rig_use_cancel_queue();
        drain_backlog(sizes_bytes[i] > KIB ? 50 + rounds(550) : 600, sizes_bytes[i]);
        assert_in_range(commands.delivery_count, commands.queued_count, commands.queued_count + 32);
    }
}

TEST(with_no_cancel_queue_a_backlog_is_downloaded_twice)
{
    command_rig_reset(1, 64 * KIB);
    drain_backlog(1000, 1000);
    assert_in_range(commands.delivery_count, commands.queued_count, 2 * commands.queued_count);
}

TEST(with_no_cancel_queue_a_full_inbox_still_finds_a_new_cancel)
{
    command_rig_reset(1, 64 * KIB);
    while (commands.order_count < 800)
        command_rig_order(KIND_HELD, HOUR_MS);
    for (int second = 0; second < 600; second++) {
        if (second == 300)
            command_rig_cancel(0);
        command_rig_turn(100, 1);
        command_rig_publish();
        rig_wait(SECOND_MS);
    }
    assert_string_equal(command_rig_status(0), "cancelled");
    /* One scan at the start, and one for the cancel. */
    assert_in_range(commands.delivery_count, 800, 2 * 800);
}

TEST(a_new_cancel_queue_does_not_hide_the_cancels_from_before_it)
{
    command_rig_reset(1, 64 * KIB);
    while (commands.order_count < 800)
        command_rig_order(KIND_PLAIN, 0);
    command_rig_cancel(0);
    command_rig_use_cancel_queue();
    struct consumer_callbacks cancels = command_service_cancel_callbacks(&commands.service);
    cancels.take_cancel_queue_state(cancels.owner, CANCEL_QUEUE_IS_NEW);

    assert_int_equal(command_rig_drain(), 0);
    assert_string_equal(command_rig_status(0), "cancelled");
}

/* Two of three are cancelled, in an order that has nothing to do with that of the commands. */
static void cancel_more_than_can_be_remembered(void)
{
    while (commands.order_count < 1500)
        command_rig_order(KIND_PLAIN, 0);
    for (unsigned i = 0; i < 1500; i++)
        if (i % 3)
            command_rig_cancel(i * 7 % 1500);
    for (int turn = 0; turn < 5000 && command_rig_count_unanswered(); turn++) {
        command_rig_turn(100, 2);
        command_rig_publish();
        rig_wait(50);
    }
    assert_int_equal(command_rig_count_unanswered(), 0);
    for (unsigned number = 0; number < 1500; number++)
        assert_int_equal(commands.orders[number].starts, !commands.orders[number].has_cancel);
}

TEST(more_cancels_than_the_inbox_can_remember_wait_for_their_commands)
{
    skip_at_low_effort();
    command_rig_reset(1, 64 * KIB);
    command_rig_use_cancel_queue();
    cancel_more_than_can_be_remembered();
    command_rig_reset(1, 64 * KIB);
    cancel_more_than_can_be_remembered();
}

TEST(commands_run_in_the_order_of_the_queue_whatever_their_sizes)
{
    command_rig_reset(1, 64 * KIB);
    command_rig_use_cancel_queue();
    rig.config.commands.concurrency = 1;
    while (commands.order_count < 1000)
        command_rig_order(KIND_PLAIN, 0);
    for (int turn = 0; turn < 3000 && commands.last_started < 999; turn++) {
        unsigned before = commands.last_started;
        command_rig_turn(32, 1);
        command_rig_publish();
        assert_in_range(commands.last_started, before, before + 1);
    }
    assert_int_equal(commands.last_started, 999);
}

/* The commands are slow, so that the agent asks for more whenever it has a little room. */
static void run_in_order(size_t usual_bytes, size_t rare_bytes, int64_t turn_ms)
{
    rig.config.commands.concurrency = 1;
    while (commands.order_count < 500) {
        unsigned number = command_rig_order(KIND_PLAIN, 0);
        commands.orders[number].body_bytes = number % 100 == 99 ? rare_bytes : usual_bytes;
    }
    for (int turn = 0; turn < 5000 && commands.last_started < 499; turn++) {
        unsigned before = commands.last_started;
        command_rig_turn(1 + chance(32), 1);
        command_rig_publish();
        rig_wait(turn_ms);
        assert_in_range(commands.last_started, before, before + 1);
    }
    assert_int_equal(commands.last_started, 499);
}

TEST(slow_commands_keep_their_order_with_or_without_a_cancel_queue)
{
    const size_t sizes_bytes[][2] = {{0, 0}, {1000, 1000}, {1000, 12 * KIB}, {300, 16 * KIB}};
    for (unsigned round = 0; round < rounds(16); round++) {
        command_rig_reset(round + 1, 64 * KIB);
        if (round % 2)
            command_rig_use_cancel_queue();
        const size_t *sizes = sizes_bytes[round / 2 % COUNT_OF(sizes_bytes)];
        run_in_order(sizes[0], sizes[1], round / 8 % 2 ? 6 * SECOND_MS : SECOND_MS);
    }
}

/* Takes holds one by one, until the inbox has room for just the ones that may be on their way. */
static void nearly_fill_with_holds(void)
{
    command_rig_reset(1, 64 * KIB);
    command_rig_use_cancel_queue();
    commands.body_bytes = 1000;
    while (commands.order_count < 100)
        command_rig_order(KIND_HELD, DAY_MS);
    struct inbox_stats stats;
    do {
        command_rig_turn(1, 0);
        stats = inbox_stats(commands.inbox);
    } while (!stats.held_count ||
             inbox_room_for(commands.inbox, stats.size_bytes / stats.held_count + 1) >
                 INBOX_MOST_UNACKNOWLEDGED);
}

TEST(commands_that_were_asked_for_are_taken_although_their_room_has_gone_since)
{
    nearly_fill_with_holds();
    static const char output[1024];
    for (int i = 0; i < 3; i++) {
        struct command result = {
            .stage = STAGE_ENDED, .id = span_of("earlier"), .body = {output, sizeof output}};
        assert_true(inbox_put(commands.inbox, &result));
    }
    command_rig_turn(INBOX_MOST_UNACKNOWLEDGED, 0);
    assert_int_equal(inbox_stats(commands.inbox).held_count, commands.delivery_count);
}

TEST(a_command_that_is_larger_than_those_asked_for_gets_none_of_the_reserve)
{
    nearly_fill_with_holds();
    unsigned large = commands.delivery_count + 7;
    commands.orders[large].body_bytes = 16 * KIB;
    command_rig_turn(8, 0);
    assert_true(commands.queue[large].was_delivered && !commands.queue[large].is_acknowledged);
}

TEST(the_size_of_a_delivery_is_all_that_its_command_takes)
{
    command_rig_reset(1, 64 * KIB);
    struct command command = {.id = span_of("id"), .body = span_of("body")};
    struct buffer record = {0};
    command_add_head(&record, &command);
    uint64_t size_bytes = inbox_size_of_record(record.size + command.body.size);
    buffer_free(&record);
    assert_true(inbox_put(commands.inbox, &command));
    assert_in_range(inbox_stats(commands.inbox).size_bytes, size_bytes - 2, size_bytes);
}

TEST(a_small_command_is_taken_behind_large_holds_that_leave_it_room)
{
    command_rig_reset(1, 64 * KIB);
    command_rig_use_cancel_queue();
    commands.body_bytes = 14 * KIB;
    command_rig_order(KIND_HELD, DAY_MS);
    command_rig_order(KIND_HELD, DAY_MS);
    command_rig_order(KIND_PLAIN, 0);
    command_rig_turn(2, 0);
    command_rig_hang_up();
    commands.body_bytes = 10;
    for (int second = 0; second < 20; second++) {
        command_rig_turn(32, 1);
        rig_wait(SECOND_MS);
    }
    assert_int_equal(commands.orders[2].starts, 1);
}

TEST(a_large_inbox_is_read_in_steps_and_takes_nothing_meanwhile)
{
    command_rig_reset(1, 4 * MIB);
    commands.body_bytes = 10;
    while (commands.order_count < 5000)
        command_rig_order(KIND_HELD, HOUR_MS);
    while (inbox_stats(commands.inbox).held_count < 5000)
        command_rig_turn(32, 0);
    command_rig_send(0);
    command_rig_restart();

    unsigned delivery_count = commands.delivery_count;
    assert_in_range(inbox_stats(commands.inbox).held_count, 1, 4000);
    while (inbox_is_loading(commands.inbox))
        command_rig_turn(32, 0);
    assert_int_equal(commands.delivery_count, delivery_count);
    assert_int_equal(inbox_stats(commands.inbox).held_count, 5000);
    for (int turn = 0; turn < 3; turn++)
        command_rig_turn(32, 0);
    assert_true(commands.queue[5000].is_acknowledged);
}

static void run_for(int64_t duration_ms)
{
    for (int64_t passed_ms = 0; passed_ms < duration_ms; passed_ms += 100) {
        command_rig_turn(32, 2);
        command_rig_publish();
        rig_wait(100);
    }
}

static unsigned order_sized(enum kind kind, size_t body_bytes)
{
    unsigned number = command_rig_order(kind, kind == KIND_HELD ? DAY_MS : 0);
    commands.orders[number].body_bytes = body_bytes;
    return number;
}

TEST(large_commands_do_not_slow_the_small_ones_that_follow_them)
{
    command_rig_reset(1, 64 * KIB);
    command_rig_use_cancel_queue();
    order_sized(KIND_HELD, 14 * KIB);
    order_sized(KIND_PLAIN, 14 * KIB);
    order_sized(KIND_HELD, 14 * KIB);
    while (commands.order_count < 300)
        order_sized(KIND_PLAIN, 10);
    run_for(MINUTE_MS);
    assert_int_equal(commands.orders[299].starts, 1);
}

/* Returns the number of a hold that has no room, and that has a small command behind it. */
static unsigned block_the_queue(void)
{
    command_rig_reset(1, 64 * KIB);
    command_rig_use_cancel_queue();
    for (int i = 0; i < 3; i++)
        order_sized(KIND_HELD, 14 * KIB);
    order_sized(KIND_PLAIN, 10);
    run_for(MINUTE_MS);
    unsigned delivery_count = commands.delivery_count;
    run_for(20 * MINUTE_MS);
    assert_int_equal(commands.delivery_count, delivery_count);
    assert_int_equal(commands.orders[3].starts, 0);
    return 2;
}

TEST(cancelling_a_command_that_has_no_room_lets_those_behind_it_in)
{
    unsigned blocker = block_the_queue();
    command_rig_cancel(blocker);
    run_for(30 * SECOND_MS);
    assert_string_equal(command_rig_status(blocker), "cancelled");
    assert_int_equal(commands.orders[3].starts, 1);
}

TEST(a_command_that_has_no_room_may_vanish_from_the_queue)
{
    commands.queue[block_the_queue()].is_acknowledged = true;
    run_for(6 * MINUTE_MS);
    assert_int_equal(commands.orders[3].starts, 1);
}

TEST(a_cancel_queue_that_is_made_while_the_agent_is_down_hides_no_earlier_cancel)
{
    command_rig_reset(1, 64 * KIB);
    run_for(SECOND_MS);
    spool_save(rig.spool);
    while (commands.order_count < 800)
        command_rig_order(KIND_PLAIN, 0);
    command_rig_cancel(0);
    command_rig_use_cancel_queue();
    command_rig_restart();
    assert_int_equal(command_rig_drain(), 0);
    assert_string_equal(command_rig_status(0), "cancelled");

    /* It has been through its queue since, so the next backlog is downloaded once. */
    run_for(MINUTE_MS);
    spool_save(rig.spool);
    command_rig_reboot();
    unsigned delivery_count = commands.delivery_count;
    while (commands.order_count < 1600)
        command_rig_order(KIND_PLAIN, 0);
    assert_int_equal(command_rig_drain(), 0);
    assert_in_range(commands.delivery_count - delivery_count, 800, 832);
}

/* Returns the bytes that the disk has read. */
static uint64_t drain_small_commands(unsigned count)
{
    command_rig_reset(1, 64 * KIB);
    command_rig_use_cancel_queue();
    commands.body_bytes = 10;
    while (commands.order_count < count)
        command_rig_order(KIND_PLAIN, 0);
    disk.read_bytes = 0;
    while (!commands.orders[count - 1].starts)
        run_for(SECOND_MS);
    assert_in_range(commands.delivery_count, count, count + 32);
    return disk.read_bytes;
}

TEST(ten_times_the_backlog_takes_ten_times_the_work)
{
    skip_at_low_effort();
    uint64_t read_bytes = drain_small_commands(2000);
    assert_in_range(drain_small_commands(20000), read_bytes, 12 * read_bytes);
}

SUITE(test_command_backlog)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_backlog_is_downloaded_once_and_its_cancels_overtake_it),
        cmocka_unit_test(with_no_cancel_queue_a_backlog_is_downloaded_twice),
        cmocka_unit_test(with_no_cancel_queue_a_full_inbox_still_finds_a_new_cancel),
        cmocka_unit_test(a_new_cancel_queue_does_not_hide_the_cancels_from_before_it),
        cmocka_unit_test(more_cancels_than_the_inbox_can_remember_wait_for_their_commands),
        cmocka_unit_test(commands_run_in_the_order_of_the_queue_whatever_their_sizes),
        cmocka_unit_test(slow_commands_keep_their_order_with_or_without_a_cancel_queue),
        cmocka_unit_test(commands_that_were_asked_for_are_taken_although_their_room_has_gone_since),
        cmocka_unit_test(a_command_that_is_larger_than_those_asked_for_gets_none_of_the_reserve),
        cmocka_unit_test(the_size_of_a_delivery_is_all_that_its_command_takes),
        cmocka_unit_test(a_small_command_is_taken_behind_large_holds_that_leave_it_room),
        cmocka_unit_test(a_large_inbox_is_read_in_steps_and_takes_nothing_meanwhile),
        cmocka_unit_test(large_commands_do_not_slow_the_small_ones_that_follow_them),
        cmocka_unit_test(cancelling_a_command_that_has_no_room_lets_those_behind_it_in),
        cmocka_unit_test(a_command_that_has_no_room_may_vanish_from_the_queue),
        cmocka_unit_test(
            a_cancel_queue_that_is_made_while_the_agent_is_down_hides_no_earlier_cancel),
        cmocka_unit_test(ten_times_the_backlog_takes_ten_times_the_work),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
