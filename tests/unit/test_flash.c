/* Damaged files, the cap, and a disk that is full or read-only. */
#include "base/binary.h"
#include "base/units.h"
#include "spool/size_limits.h"
#include "support/fake_machine.h"
#include "support/rig.h"
#include "support/sim_disk.h"
#include "support/testing.h"

static void fill(unsigned count)
{
    while (rig.sent_count < count)
        assert_int_equal(rig_send(10), 10);
}

static struct sim_node *pick_file(const char *part)
{
    size_t count = 0;
    while (sim_find_file(part, count))
        count++;
    return sim_find_file(part, chance(count));
}

static void remove_file(struct sim_node *file)
{
    for (struct sim_node *folder = disk.nodes; folder; folder = folder->next)
        if (folder->is_folder && sim_node_find(folder, file->name) == file)
            sim_node_relink(folder, file->name, "", NULL);
    file->is_removed = true;
}

static void damage(struct sim_node *file)
{
    struct buffer *contents = &file->visible;
    size_t from = chance(contents->size);
    switch (contents->size ? chance(5) : 0) {
    case 0:
        contents->size = 0;
        remove_file(file);
        break;
    case 1:
        contents->size = from;
        break;
    case 2:
        memset(contents->data, 0, contents->size);
        break;
    case 3:
        memset(contents->data + from, chance(2) ? 0 : 0xFF, chance(contents->size - from));
        break;
    default:
        contents->data[from] = (char)(contents->data[from] ^ 1 << chance(8));
    }
}

/* Compares the file with what it durably held. Zeros may follow its last record. */
static unsigned count_damaged_records(const struct sim_node *file)
{
    unsigned count = 0;
    for (size_t at = 0, size; at < file->durable.size; at += size) {
        if (at + SEGMENT_RECORD_HEAD_BYTES > file->durable.size)
            break;
        size = SEGMENT_RECORD_HEAD_BYTES + (size_t)binary_get(file->durable.data + at + 4, 4);
        if (size == SEGMENT_RECORD_HEAD_BYTES)
            break;
        count += at + size > file->visible.size ||
                 memcmp(file->durable.data + at, file->visible.data + at, size) != 0;
    }
    return count;
}

TEST(damage_takes_only_the_records_that_it_touches_and_is_counted)
{
    for (uint64_t seed = 0; seed < rounds(1500); seed++) {
        rig_reset(seed, 256 * KIB);
        fill(100);
        spool_save(rig.spool);
        bool while_running = chance(3) == 0;
        struct sim_node *file = pick_file(".log");
        damage(file);
        unsigned damaged = count_damaged_records(file);
        if (!while_running)
            rig_restart();
        assert_int_equal(rig_drain(), damaged);
        assert_int_equal(rig_total(COUNT_DAMAGED), damaged);

        /* One group may go to a file that has gone under the agent, and is then refused. */
        unsigned refused_count = 0;
        while (rig.sent_count < 160)
            refused_count += rig_send(10) != 10;
        assert_in_range(refused_count, 0, while_running && file->is_removed);
        assert_int_equal(rig_drain(), damaged);
        assert_null(rig.violation);
    }
}

TEST(damaged_cursors_and_counters_lose_nothing)
{
    for (uint64_t seed = 0; seed < rounds(1000); seed++) {
        rig_reset(seed, 256 * KIB);
        fill(60);
        rig_publish(TARGET_TELEMETRY, chance(60), 10);
        spool_save(rig.spool);
        bool is_single = seed % 2;
        for (uint32_t count = is_single ? 1 : 1 + chance(10); count--;) {
            struct sim_node *file = pick_file(chance(8) ? "cursor" : "ledger");
            if (file)
                damage(file);
        }
        rig_restart();
        fill(90);
        assert_int_equal(rig_drain(), 0);
        /* With both of a lane's cursors gone, nothing remembers how far its numbers had come. */
        assert_true(!is_single || (!rig.violation && !rig_total(COUNT_DAMAGED)));
    }
}

TEST(a_file_that_cannot_be_read_holds_up_no_other)
{
    rig_reset(1, 256 * KIB);
    rig.is_uniform = true;
    fill(100);
    struct sim_node *file = sim_find_file(".log", 2);
    disk.unreadable = file;
    unsigned lost = rig_drain();
    file->visible.size = 0;
    assert_int_equal(lost, count_damaged_records(file));
    assert_int_equal(rig_total(COUNT_DAMAGED), lost);
    assert_null(rig.violation);
}

static void publish_for(int seconds)
{
    while (seconds--) {
        rig_publish(TARGET_TELEMETRY, OUTBOX_WINDOW, 0);
        rig_wait(1000);
    }
}

TEST(a_card_that_is_out_for_a_while_loses_nothing)
{
    for (int at_start = 0; at_start < 2; at_start++) {
        rig_reset(1, 256 * KIB);
        rig.is_uniform = true;
        fill(100);
        disk.unreadable = sim_find_file(".log", 0);
        if (at_start)
            rig_restart();
        disk.unreadable = NULL;
        disk.fails_all_reads = true;
        fill(110);
        publish_for(600);
        disk.fails_all_reads = false;
        assert_int_equal(rig_drain(), 0);
        assert_true(at_start || !rig_total(COUNT_DAMAGED));
        assert_null(rig.violation);
    }
}

TEST(a_corrupt_file_or_folder_stops_neither_the_start_nor_other_lanes)
{
    rig_reset(1, 256 * KIB);
    fill(100);
    spool_save(rig.spool);
    struct sim_node *file = sim_find_file(".log", 0);
    disk.corrupt = file;
    rig_restart();
    unsigned lost = rig_drain();
    file->visible.size = 0;
    assert_int_equal(lost, count_damaged_records(file));

    fill(200);
    disk.corrupt = sim_node_find(sim_node_find(disk.root, "spool"), "telemetry-normal-now");
    rig_restart();
    assert_contains(spool_trouble(rig.spool)->text, "cannot read telemetry-normal-now");
    assert_in_range(rig_drain() - lost, 1, 70);
    disk.corrupt = NULL;
    rig_wait(MINUTE_MS);
    assert_int_equal(rig_drain(), lost);
    assert_null(rig.violation);
}

static unsigned count_unconfirmed(void)
{
    unsigned count = 0;
    for (unsigned number = 0; number < rig.sent_count; number++)
        count += rig.fates[number].is_accepted && !rig.fates[number].confirms;
    return count;
}

TEST(a_refused_message_with_no_room_to_move_blocks_nothing)
{
    for (int is_read_only = 0; is_read_only < 2; is_read_only++) {
        rig_reset(1, 64 * MIB);
        rig.is_uniform = true;
        spool_save(rig.spool);
        disk.capacity_bytes = 100 * KIB;
        while (rig_send(1))
            continue;
        disk.is_read_only = is_read_only;
        rig.fates[0].is_unroutable = rig.fates[9].is_unroutable = true;
        publish_for(60);
        assert_int_equal(count_unconfirmed(), 2);
        assert_int_equal(rig.fates[100].confirms, 1);

        disk.is_read_only = false;
        publish_for(60);
        assert_int_equal(rig_send(10), 10);
        rig.fates[0].is_unroutable = rig.fates[9].is_unroutable = false;
        rig_reboot();
        assert_int_equal(rig_drain(), 0);
        assert_int_equal(rig.fates[100].confirms, 1);
        assert_int_equal(rig_total(COUNT_DAMAGED), 0);
        assert_null(rig.violation);
    }
}

TEST(a_cancel_needs_no_room_and_outlasts_a_power_cut)
{
    rig_reset(1, 64 * MIB);
    spool_save(rig.spool);
    disk.capacity_bytes = 400 * KIB;
    while (rig_send(1))
        continue;
    uint64_t count =
        spool_count(rig.spool, TARGET_TELEMETRY) + spool_count(rig.spool, TARGET_COMMANDS);
    unsigned last = rig.sent_count - 2;
    assert_true(rig_cancel(0) && rig_cancel(last) && !rig_cancel(last));
    rig_reboot();
    assert_int_equal(spool_count(rig.spool, TARGET_TELEMETRY) +
                         spool_count(rig.spool, TARGET_COMMANDS),
                     count - 2);
    assert_int_equal(rig_drain(), 0);
    assert_int_equal(count_unconfirmed(), 2);
    assert_int_equal(rig_total(COUNT_CANCELLED), 2);
    assert_int_equal(rig_total(COUNT_DAMAGED), 0);
}

TEST(max_size_is_a_hard_cap_under_both_policies)
{
    for (uint64_t seed = 0; seed < rounds(40); seed++) {
        rig_reset(seed, 32 * KIB);
        rig.config.spool.when_full = seed % 2 ? WHEN_FULL_DROP_OLDEST : WHEN_FULL_REJECT;
        rig_restart();
        while (rig.sent_count < 1500) {
            rig_send(chance(16));
            rig_do_anything();
        }
        unsigned lost = rig_drain();
        assert_in_range(disk.peak_bytes,
                        spool_intake_limit((uint64_t)rig.config.spool.max_size_bytes), 32 * KIB);
        assert_in_range(lost, seed % 2, rig_total(COUNT_OVERFLOW));
        assert_null(rig.violation);
    }
}

TEST(a_full_spool_refuses_and_takes_more_as_it_drains)
{
    for (int is_like_ext4 = 0; is_like_ext4 < 2; is_like_ext4++) {
        rig_reset(1, 64 * KIB);
        disk.is_log_structured = !is_like_ext4;
        rig.is_uniform = true;
        while (rig_send(1))
            continue;
        assert_int_equal(rig.error.kind, ERROR_SPOOL_FULL);
        assert_contains(rig.error.text, "max_size is 64K");
        rig_publish(TARGET_TELEMETRY, 50, 0);
        assert_int_equal(rig_send(10), 10);
        assert_int_equal(rig_drain(), 0);
        /* A segment that ends in zeros stays, and here that has 1 KiB. */
        assert_in_range(sim_used_bytes(), 0, is_like_ext4 ? 2 * KIB : KIB);
    }
}

TEST(drop_oldest_keeps_the_newest_and_counts_the_rest)
{
    rig_reset(1, 32 * KIB);
    rig.is_uniform = true;
    rig.config.spool.when_full = WHEN_FULL_DROP_OLDEST;
    rig_restart();
    fill(1000);
    unsigned lost = rig_drain();
    assert_in_range(lost, 700, 900);
    assert_int_equal(rig_total(COUNT_OVERFLOW), lost);
    for (unsigned number = 0; number < 1000; number++)
        assert_int_equal(rig.fates[number].confirms, number >= lost);
}

static void fill_to_drop_oldest(int64_t max_size_bytes, unsigned count)
{
    rig_reset(1, max_size_bytes);
    rig.is_uniform = true;
    rig.config.spool.when_full = WHEN_FULL_DROP_OLDEST;
    rig_restart();
    fill(count);
}

TEST(the_segments_that_a_large_message_drops_share_their_syncs)
{
    fill_to_drop_oldest(64 * KIB, 600);
    uint64_t dropped_count = rig_total(COUNT_OVERFLOW);
    rig.has_large_bodies = true;
    disk.sync_count = 0;
    assert_int_equal(rig_send(2), 2);
    assert_in_range(rig_total(COUNT_OVERFLOW) - dropped_count, 100, 400);
    assert_in_range(disk.sync_count, 1, 20);
}

TEST(a_spool_shrinks_to_a_lowered_max_size_over_several_turns)
{
    fill_to_drop_oldest(128 * KIB, 900);
    rig.config.spool.max_size_bytes = 32 * KIB;
    spool_configure(rig.spool, &rig.config.spool);
    uint64_t size_bytes = sim_used_bytes();
    assert_int_equal(rig_send(1), 1);
    while (spool_due_ms(rig.spool) <= machine.uptime_ms) {
        assert_true(sim_used_bytes() + 12 * KIB > size_bytes);
        size_bytes = sim_used_bytes();
        spool_step(rig.spool);
    }
    assert_true(sim_used_bytes() + 12 * KIB > size_bytes);
    assert_in_range(sim_used_bytes(), 16 * KIB, 32 * KIB);
    unsigned lost = rig_drain();
    assert_int_equal(lost, rig_total(COUNT_OVERFLOW));
    assert_int_equal(rig.fates[900].confirms, 1);
}

TEST(a_full_disk_accepts_nothing_falsely_and_recovers_by_draining)
{
    for (uint64_t seed = 0; seed < rounds(100); seed++) {
        rig_reset(seed, MIB);
        disk.capacity_bytes = 20 * KIB + chance(4000);
        while (rig_send(1 + chance(5)))
            continue;
        assert_contains(rig.error.text, "No space left");
        if (seed % 2)
            rig_reboot();
        assert_int_equal(rig_drain(), 0);
        assert_int_equal(rig_send(5), 5);
        assert_null(spool_trouble(rig.spool));
    }
}

TEST(a_read_only_disk_still_drains_and_recovers_with_no_restart)
{
    rig_reset(1, MIB);
    fill(50);
    disk.is_read_only = true;
    assert_int_equal(rig_send(1) + rig_drop(1), 0);
    assert_contains(rig.error.text, "Read-only");
    assert_int_equal(rig_drain(), 0);
    disk.is_read_only = false;
    assert_int_equal(rig_send(3), 3);
    rig_reboot();
    assert_int_equal(rig_drain(), 0);
    assert_null(rig.violation);
}

TEST(opening_reads_one_segment_however_long_the_backlog)
{
    rig_reset(1, 2 * MIB);
    rig.is_uniform = true;
    fill(8000);
    disk.read_bytes = 0;
    rig_reboot();
    assert_int_equal(spool_count(rig.spool, TARGET_TELEMETRY), 8000);
    assert_in_range(disk.read_bytes, 1, sim_used_bytes() / 8);
}

SUITE(test_flash)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(damage_takes_only_the_records_that_it_touches_and_is_counted),
        cmocka_unit_test(damaged_cursors_and_counters_lose_nothing),
        cmocka_unit_test(a_file_that_cannot_be_read_holds_up_no_other),
        cmocka_unit_test(a_card_that_is_out_for_a_while_loses_nothing),
        cmocka_unit_test(a_corrupt_file_or_folder_stops_neither_the_start_nor_other_lanes),
        cmocka_unit_test(a_refused_message_with_no_room_to_move_blocks_nothing),
        cmocka_unit_test(a_cancel_needs_no_room_and_outlasts_a_power_cut),
        cmocka_unit_test(max_size_is_a_hard_cap_under_both_policies),
        cmocka_unit_test(a_full_spool_refuses_and_takes_more_as_it_drains),
        cmocka_unit_test(drop_oldest_keeps_the_newest_and_counts_the_rest),
        cmocka_unit_test(the_segments_that_a_large_message_drops_share_their_syncs),
        cmocka_unit_test(a_spool_shrinks_to_a_lowered_max_size_over_several_turns),
        cmocka_unit_test(a_full_disk_accepts_nothing_falsely_and_recovers_by_draining),
        cmocka_unit_test(a_read_only_disk_still_drains_and_recovers_with_no_restart),
        cmocka_unit_test(opening_reads_one_segment_however_long_the_backlog),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
