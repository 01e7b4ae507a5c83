/* The zeros that are written ahead in a lane. test_power.c and test_flash.c run with them too. */
#include "base/units.h"
#include "spool/size_limits.h"
#include "support/fake_machine.h"
#include "support/rig.h"
#include "support/sim_disk.h"
#include "support/testing.h"

/* Returns the size of the segments, and that of the zeros at their ends. */
static uint64_t segments_bytes(uint64_t *zero_bytes)
{
    uint64_t size_bytes = 0;
    *zero_bytes = 0;
    const struct sim_node *file;
    for (size_t place = 0; (file = sim_find_file(".log", place)) != NULL; place++) {
        size_t end = file->visible.size;
        while (end && !file->visible.data[end - 1])
            end--;
        size_bytes += file->visible.size;
        /* A record's own last bytes may be zeros. */
        *zero_bytes += file->visible.size - end > 8 ? file->visible.size - end : 0;
    }
    return size_bytes;
}

static uint64_t zeros_on_disk(void)
{
    uint64_t zero_bytes;
    segments_bytes(&zero_bytes);
    return zero_bytes;
}

static void assert_size_is_known(void)
{
    uint64_t unused;
    assert_int_equal(spool_stats(rig.spool).size_bytes, segments_bytes(&unused));
}

static void reset_with_one_lane(int64_t max_size_bytes)
{
    rig_reset(1, max_size_bytes);
    rig.is_uniform = true;
}

static void send_lone_messages(unsigned count)
{
    while (count--) {
        assert_int_equal(rig_send(1), 1);
        rig_publish(TARGET_TELEMETRY, 1, 0);
        rig_wait(3000);
        assert_size_is_known();
    }
}

TEST(lone_messages_seldom_change_the_size_of_a_file_even_across_restarts)
{
    reset_with_one_lane(16 * MIB);
    for (int start = 0; start < 10; start++) {
        send_lone_messages(120);
        rig_reboot();
    }
    /* They take over 128 KiB, which is one segment. It grows in four steps, and the next in one or
     * two. The two cursor files and the ledger's two are made once. */
    assert_in_range(disk.resizing_sync_count, 5, 4 + 2 + 4);
    assert_contains(sim_find_file(".log", 0)->name, "00000002-");
    assert_null(sim_find_file(".log", 1));
    assert_int_equal(rig_drain() + rig_total(COUNT_DAMAGED), 0);
    assert_null(rig.violation);
}

TEST(no_zeros_are_written_where_they_would_only_add_to_the_wear)
{
    reset_with_one_lane(64 * MIB);
    disk.is_log_structured = true;
    send_lone_messages(3);
    assert_int_equal(zeros_on_disk(), 0);

    reset_with_one_lane(64 * MIB);
    rig.has_large_bodies = true;
    assert_int_equal(rig_send(2), 2);
    assert_int_equal(zeros_on_disk(), 0);
}

static unsigned count_until_refused(int64_t max_size_bytes, uint64_t capacity_bytes, bool has_zeros)
{
    rig_reset(1, max_size_bytes);
    disk.is_log_structured = !has_zeros;
    disk.capacity_bytes = capacity_bytes;
    uint64_t most_zero_bytes = 0;
    while (rig_send(1)) {
        assert_size_is_known();
        if (zeros_on_disk() > most_zero_bytes)
            most_zero_bytes = zeros_on_disk();
    }
    assert_in_range(most_zero_bytes, has_zeros, has_zeros ? (uint64_t)max_size_bytes / 16 : 0);
    assert_in_range(disk.peak_bytes, 1, (uint64_t)max_size_bytes);
    return rig.sent_count;
}

TEST(zeros_cost_no_message_its_room_in_a_full_spool_or_on_a_full_disk)
{
    assert_int_equal(count_until_refused(32 * KIB, 0, true),
                     count_until_refused(32 * KIB, 0, false));
    assert_int_equal(count_until_refused(64 * MIB, 80 * KIB, true),
                     count_until_refused(64 * MIB, 80 * KIB, false));
}

TEST(zeros_leave_the_drop_folder_its_room)
{
    reset_with_one_lane(4 * MIB);
    spool_set_drop_folder_bytes(rig.spool, spool_intake_limit(4 * MIB) - 16 * KIB);
    assert_int_equal(rig_send(1), 1);
    assert_int_equal(zeros_on_disk(), 0);
    spool_set_drop_folder_bytes(rig.spool, 0);
    assert_int_equal(rig_send(1), 1);
    assert_in_range(zeros_on_disk(), 30 * KIB, 32 * KIB);
}

/* The first message makes the lane and writes 32 KiB of zeros, and the second overwrites some. */
TEST(a_failure_or_a_cut_at_any_step_of_the_zeros_loses_nothing)
{
    for (int is_cut = 0; is_cut < 2; is_cut++) {
        uint64_t steps = 1;
        for (uint64_t step = 1; step <= steps; step++) {
            reset_with_one_lane(64 * MIB);
            machine.random_state += step;
            *(is_cut ? &disk.cut_at_step : &disk.fail_at_step) = step;
            unsigned accepted = rig_send(1);
            accepted += rig_send(1);
            steps = disk.steps + 1;
            disk.cut_at_step = disk.fail_at_step = 0;
            if (!is_cut) {
                assert_in_range(accepted, 1, 2);
                assert_size_is_known();
            }
            rig_reboot();
            assert_int_equal(rig_send(1), 1);
            assert_size_is_known();
            assert_int_equal(rig_drain(), 0);
            assert_null(rig.violation);
        }
        assert_in_range(steps, 32, 60);
    }
}

SUITE(test_preallocation)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lone_messages_seldom_change_the_size_of_a_file_even_across_restarts),
        cmocka_unit_test(no_zeros_are_written_where_they_would_only_add_to_the_wear),
        cmocka_unit_test(zeros_cost_no_message_its_room_in_a_full_spool_or_on_a_full_disk),
        cmocka_unit_test(zeros_leave_the_drop_folder_its_room),
        cmocka_unit_test(a_failure_or_a_cut_at_any_step_of_the_zeros_loses_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
