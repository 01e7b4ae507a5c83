/* What is kept of a handler's output, and what happens while no process can be made. */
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

SUITE(test_handlers)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(output_is_kept_whole_or_as_its_start_and_end_in_whole_characters),
        cmocka_unit_test(an_hour_without_processes_costs_no_attempt_and_few_tries),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
