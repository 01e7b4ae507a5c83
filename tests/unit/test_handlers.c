/* What is kept of a handler's output, and what happens while it cannot get a process or its lock.
 */
#include "base/kept_output.h"
#include "base/text.h"
#include "base/units.h"
#include "support/command_rig.h"
#include "support/fake_machine.h"
#include "support/rig.h"
#include "support/testing.h"

#include <stdlib.h>

static struct kept_output keep_in_pieces(struct span whole)
{
    struct kept_output output = {0};
    while (whole.size) {
        struct span piece = span_at_most(whole, 1 + chance(chance(2) ? 20 : 4096));
        kept_output_add(&output, piece);
        whole = span_after(whole, piece.size);
    }
    kept_output_finish(&output);
    return output;
}

static void assert_is_start_and_end(struct span kept, struct span whole)
{
    struct span start = span_cut(&kept, '\n');
    struct span gap_line = span_cut(&kept, '\n');
    struct span end = kept;
    assert_in_range(start.size, 500, 512);
    assert_in_range(end.size, 450, 512);
    assert_memory_equal(start.data, whole.data, start.size);
    assert_memory_equal(end.data, whole.data + whole.size - end.size, end.size);
    assert_true(text_is_plain(start) && text_is_plain(end));
    assert_int_equal(strtoul(gap_line.data + 1, NULL, 10), whole.size - start.size - end.size);
}

TEST(output_is_kept_whole_or_as_its_start_and_end_in_whole_characters)
{
    static const char *const characters[] = {"a", "b", "é", "€", "𝄞"};
    machine_reset(1);
    for (size_t size = 1000; size < 9000; size += size < 1100 ? 1 : 97) {
        struct buffer whole = {0};
        while (whole.size < size)
            buffer_add_text(&whole, characters[chance(COUNT_OF(characters))]);
        struct kept_output output = keep_in_pieces(buffer_span(&whole));
        if (whole.size <= KEPT_OUTPUT_BYTES)
            assert_true(span_equals(kept_output_text(&output), buffer_span(&whole)));
        else
            assert_is_start_and_end(kept_output_text(&output), buffer_span(&whole));
        struct span excerpt = kept_output_excerpt(&output);
        assert_in_range(excerpt.size, 197, 200);
        assert_true(text_is_plain(excerpt));
        assert_memory_equal(excerpt.data, whole.data + whole.size - excerpt.size, excerpt.size);
        buffer_free(&whole);
    }
}

TEST(an_hour_without_processes_costs_no_attempt_and_few_tries)
{
    command_rig_reset(1, 64 * KIB);
    commands.cannot_fork = true;
    unsigned once = command_rig_order(KIND_ONCE, 0);
    unsigned detached = command_rig_order(KIND_DETACHED, 0);
    unsigned cancelled = command_rig_order(KIND_PLAIN, 0);
    for (int second = 0; second < 3600; second++) {
        command_rig_turn(32, 2);
        rig_wait(SECOND_MS);
    }
    assert_in_range(commands.fork_count, 3600 / 17, 3600 / 8 + 5);
    assert_contains(machine.last_report, "commands have to wait: cannot start a process");
    command_rig_cancel(cancelled);
    command_rig_reboot();
    command_rig_turn(32, 2);

    commands.cannot_fork = false;
    assert_int_equal(command_rig_drain(), 0);
    assert_null(rig.violation);
    assert_string_equal(command_rig_status(once), "done");
    assert_string_equal(command_rig_status(detached), "started");
    assert_string_equal(command_rig_status(cancelled), "cancelled");
    assert_int_equal(commands.orders[once].last_attempt, 1);
    assert_int_equal(commands.orders[detached].starts, 1);
    command_rig_close();
}

static void give_lock(enum kind kind, unsigned group_number)
{
    commands.handlers[kind].lock = "bus";
    commands.handlers[kind].group_number = group_number;
}

TEST(a_command_that_waits_for_its_lock_keeps_its_place_and_can_be_cancelled)
{
    struct lock_claim schedule = {0};
    command_rig_reset(1, 64 * KIB);
    rig.config.commands.concurrency = 1;
    give_lock(KIND_PLAIN, 1);
    assert_true(locks_acquire(&commands.locks, &schedule, "bus"));
    unsigned waiting = command_rig_order(KIND_PLAIN, 0);
    unsigned behind = command_rig_order(KIND_ONCE, 0);
    assert_int_equal(command_rig_drain(), 2);
    command_rig_cancel(waiting);
    assert_int_equal(command_rig_drain(), 0);
    assert_string_equal(command_rig_status(waiting), "cancelled");
    assert_string_equal(command_rig_status(behind), "done");
    assert_int_equal(commands.locks.count, 1);
    command_rig_close();
}

TEST(commands_and_a_greedy_schedule_share_a_lock_whatever_happens)
{
    for (unsigned seed = 1; seed <= rounds(20); seed++) {
        struct lock_claim schedule = {0};
        unsigned turn_count = 0;
        command_rig_reset(seed, MIB);
        rig.config.commands.concurrency = 1 + seed % 4;
        for (enum kind kind = 0; kind < KIND_COUNT; kind++)
            if (kind != KIND_DETACHED)
                give_lock(kind, 1 + kind % 3);
        for (int step = 0; step < 300; step++)
            command_rig_do_anything();
        for (int second = 0; second < 1000; second++) {
            if (locks_acquire(&commands.locks, &schedule, "bus")) {
                command_rig_turn(2, 1);
                assert_int_equal(commands.process_count, 0);
                locks_release(&commands.locks, &schedule);
                turn_count++;
                locks_acquire(&commands.locks, &schedule, "bus");
            }
            command_rig_turn(2, 1);
            assert_in_range(commands.process_count, 0, 1);
            command_rig_publish();
            rig_wait(SECOND_MS);
        }
        assert_int_equal(command_rig_count_unanswered(), 0);
        assert_in_range(turn_count, 500, 1000);
        assert_null(rig.violation);
    }
    command_rig_close();
}

SUITE(test_handlers)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(output_is_kept_whole_or_as_its_start_and_end_in_whole_characters),
        cmocka_unit_test(an_hour_without_processes_costs_no_attempt_and_few_tries),
        cmocka_unit_test(a_command_that_waits_for_its_lock_keeps_its_place_and_can_be_cancelled),
        cmocka_unit_test(commands_and_a_greedy_schedule_share_a_lock_whatever_happens),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
