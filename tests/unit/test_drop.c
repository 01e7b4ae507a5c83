/* The drop folder: its growth, its order, and senders that meet the agent or each other. */
#include "base/binary.h"
#include "base/units.h"
#include "drop/drop_browse.h"
#include "support/fake_machine.h"
#include "support/rig.h"
#include "support/sim_disk.h"
#include "support/testing.h"

static void reset(uint64_t seed, int64_t max_size_bytes)
{
    rig_reset(seed, max_size_bytes);
    rig.is_uniform = true;
    rig_import();
}

static size_t count_files(void)
{
    size_t count;
    sim_node_entries(sim_node_find(disk.root, "drop"), &count);
    return count;
}

static bool import_step(void)
{
    return importer_step(&rig.importer, &(struct poller){0});
}

/* Every message has to come once, in the order in which it was left. */
static void assert_all_arrive_in_order(void)
{
    assert_int_equal(rig_drain(), 0);
    assert_null(rig.violation);
    for (unsigned number = 0; number < rig.sent_count; number++) {
        assert_int_equal(rig.fates[number].confirms, 1);
        assert_int_equal(rig.seq_owners[TARGET_TELEMETRY][number + 1], number + 1);
    }
    assert_int_equal(rig_total(COUNT_DAMAGED), 0);
    assert_int_equal(count_files(), 0);
}

TEST(a_name_keeps_its_checksum_whatever_it_says)
{
    reset(1, MIB);
    struct drop_file file = {.name = "draft"};
    int fd = disk_open(rig.state.drop, file.name, DISK_WRITE);
    disk_close(&fd);
    for (unsigned round = 0; round < rounds(500); round++) {
        const struct drop_file old = file;
        file = (struct drop_file){.turn = chance(UINT32_MAX),
                                  .salt = chance(UINT32_MAX),
                                  .turn_span = chance(DROP_MAX_TURN_SPAN),
                                  .count = 1 + chance(20000),
                                  .end_offset = chance(MIB)};
        file.imported_count = chance(file.count);
        assert_true(drop_file_rename(rig.state.drop, old.name, &file));
        disk_sync_folder(rig.state.drop);
        assert_int_equal(binary_crc32(0, span_of(file.name)), file.salt);
        struct drop_file parsed;
        assert_true(drop_file_parse(file.name, &parsed));
        assert_memory_equal(&parsed, &file, offsetof(struct drop_file, name));
    }
}

TEST(users_that_take_turns_share_no_file_and_keep_their_order)
{
    static const unsigned user_counts[] = {1, 2, DROP_MERGE_WIDTH - 1, 3 * DROP_MERGE_WIDTH};
    for (size_t i = 0; i < COUNT_OF(user_counts); i++) {
        reset(i, 2 * MIB);
        while (rig.sent_count < 700) {
            unsigned user = 1 + chance(user_counts[i]);
            assert_true(rig_leave(1 + chance(4), user));
            for (const struct sim_node *node = disk.nodes; node; node = node->next)
                assert_true(node->is_folder || node->last_writer == node->owner);
        }
        if (user_counts[i] < DROP_MERGE_WIDTH)
            assert_in_range(count_files(), user_counts[i], 16 + 2 * user_counts[i]);
        assert_all_arrive_in_order();
    }
}

TEST(a_restart_in_the_middle_of_a_file_repeats_nothing)
{
    reset(1, 64 * MIB);
    while (rig.sent_count < 3500)
        assert_true(rig_leave(25, 1 + chance(2)));
    unsigned restart_count = 0;
    for (uint64_t imported_count = 0; import_step();) {
        if (spool_count(rig.spool, TARGET_TELEMETRY) == imported_count)
            continue;
        imported_count = spool_count(rig.spool, TARGET_TELEMETRY);
        struct drop_counts counts;
        assert_true(drop_count(rig.state.drop, &rig.config.spool, &counts, &rig.error));
        assert_int_equal(counts.waiting_count, importer_waiting_count(&rig.importer));
        assert_int_equal(counts.waiting_count + imported_count, 3500);
        rig_reboot();
        restart_count++;
    }
    assert_in_range(restart_count, 3, 10);
    assert_all_arrive_in_order();
}

static void leave_one_more(void)
{
    assert_int_equal(rig_leave(1, 1), 1);
}

TEST(a_sender_may_add_to_a_file_that_the_agent_is_about_to_remove_or_rename)
{
    static const unsigned counts[] = {3, 1600};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        reset(1, 128 * MIB);
        assert_true(rig_leave(counts[i], 1));
        disk.intruder = leave_one_more;
        import_step();
        assert_int_equal(rig.sent_count, counts[i] + 1);
        assert_int_equal(count_files(), 1);
        assert_all_arrive_in_order();
    }
}

TEST(the_agent_may_remove_a_file_that_a_sender_is_adding_to)
{
    reset(1, MIB);
    assert_true(rig_leave(3, 1));
    disk.intruder = rig_import;
    leave_one_more();
    assert_int_equal(spool_count(rig.spool, TARGET_TELEMETRY), 3);
    assert_all_arrive_in_order();
}

TEST(what_the_agent_takes_during_an_import_goes_behind_it)
{
    reset(1, 64 * MIB);
    while (rig.sent_count < 4000)
        assert_true(rig_leave(100, 1));
    import_step();
    while (importer_waiting_count(&rig.importer)) {
        for (int group = 0; group < 20; group++)
            assert_true(rig_leave(1, RIG_AGENT));
        assert_in_range(count_files(), 1, 5);
        import_step();
    }
    assert_in_range(rig.sent_count, 4040, 4200);
    assert_all_arrive_in_order();
}

TEST(a_stuck_sender_stops_no_other)
{
    reset(1, MIB);
    for (int round = 0; round < 30; round++) {
        disk.has_stuck_lock = round / 5 % 2;
        leave_one_more();
    }
    assert_all_arrive_in_order();
}

TEST(whole_blocks_count_against_the_cap)
{
    reset(1, 256 * KIB);
    disk.has_stuck_lock = true;
    while (rig_leave(1, 1))
        continue;
    assert_int_equal(rig.error.kind, ERROR_SPOOL_FULL);
    assert_in_range(count_files() * 4 * KIB, 200 * KIB, 256 * KIB);
}

TEST(damage_in_a_large_file_is_passed_in_steps_and_takes_only_what_it_touches)
{
    reset(1, 128 * MIB);
    rig.has_large_bodies = true;
    assert_true(rig_leave(60, 1));
    struct buffer *file = &sim_find_file(".tmp", 0)->visible;
    size_t damaged_bytes = 0;
    unsigned damaged_count = 0;
    for (; damaged_count < 50; damaged_count++) {
        file->data[damaged_bytes] ^= 1;
        damaged_bytes +=
            SEGMENT_RECORD_HEAD_BYTES + (size_t)binary_get(file->data + damaged_bytes + 4, 4);
    }
    const uint64_t file_bytes = file->size;
    assert_true(damaged_bytes > 384 * KIB);

    disk.read_bytes = 0;
    import_step();
    assert_int_equal(spool_count(rig.spool, TARGET_TELEMETRY), 0);
    rig_import();
    assert_in_range(disk.read_bytes, 1, 5 * file_bytes);
    assert_int_equal(rig_drain(), damaged_count);
    assert_int_equal(rig_total(COUNT_DAMAGED), damaged_count);
}

TEST(a_send_that_fails_at_any_step_leaves_nothing_to_import)
{
    for (unsigned earlier_count = 0; earlier_count <= 1; earlier_count++) {
        for (unsigned step = 1; step < 12; step++) {
            reset(step, MIB);
            if (earlier_count)
                leave_one_more();
            disk.fail_at_step = disk.steps + step;
            unsigned left_count = earlier_count + rig_leave(1, 1);
            disk.fail_at_step = 0;
            rig_import();
            assert_int_equal(spool_count(rig.spool, TARGET_TELEMETRY), left_count);
        }
    }
}

SUITE(test_drop)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_name_keeps_its_checksum_whatever_it_says),
        cmocka_unit_test(users_that_take_turns_share_no_file_and_keep_their_order),
        cmocka_unit_test(a_restart_in_the_middle_of_a_file_repeats_nothing),
        cmocka_unit_test(a_sender_may_add_to_a_file_that_the_agent_is_about_to_remove_or_rename),
        cmocka_unit_test(the_agent_may_remove_a_file_that_a_sender_is_adding_to),
        cmocka_unit_test(what_the_agent_takes_during_an_import_goes_behind_it),
        cmocka_unit_test(a_stuck_sender_stops_no_other),
        cmocka_unit_test(whole_blocks_count_against_the_cap),
        cmocka_unit_test(damage_in_a_large_file_is_passed_in_steps_and_takes_only_what_it_touches),
        cmocka_unit_test(a_send_that_fails_at_any_step_leaves_nothing_to_import),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
