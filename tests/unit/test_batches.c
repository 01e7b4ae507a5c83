/* Readings that wait for their batches, on the simulated disk and the fake clock. */
#include "base/gzip.h"
#include "base/units.h"
#include "delay/timing.h"
#include "message/batch_steps.h"
#include "support/fake_machine.h"
#include "support/rig.h"
#include "support/sim_disk.h"
#include "support/testing.h"

#include <stdio.h>

/* The message that was taken last, with its body expanded. */
static struct {
    struct message message;
    char key[16];
    char id[64];
    char steps[1100];
    char body[33 * 1024];
    size_t wire_bytes;
} taken;

static void begin(int64_t max_size_bytes)
{
    rig_reset(1, max_size_bytes);
    rig.config.spool.max_message_bytes = MIB;
    rig_restart();
}

static bool try_to_send(struct message reading, const char *line)
{
    reading.id = reading.id.data ? reading.id : span_of(line);
    reading.key = reading.key.data ? reading.key : span_of("flow");
    reading.body = span_of(line);
    reading.accepted = timekeeper_now(&rig.timekeeper);
    spool_begin(rig.spool);
    bool is_added = spool_accept(rig.spool, &reading, &rig.error);
    assert_true(spool_commit(rig.spool, &rig.error));
    spool_step(rig.spool);
    return is_added;
}

static void send_reading(struct message reading, const char *line)
{
    assert_true(try_to_send(reading, line));
}

static void wait_for(int64_t duration_ms)
{
    rig_wait(duration_ms);
    while (spool_is_closing_batches(rig.spool))
        spool_step(rig.spool);
}

static bool take(void)
{
    struct outbox *outbox = rig.outboxes[TARGET_TELEMETRY];
    struct message *message = &taken.message;
    if (!outbox_next(outbox, ++rig.last_tag, message))
        return false;
    struct buffer expanded = {0};
    struct span body = message->body;
    if (message->content_encoding.size) {
        assert_true(gzip_expand(body, sizeof taken.body - 1, &expanded));
        body = buffer_span(&expanded);
    }
    taken.wire_bytes = message->body.size;
    snprintf(taken.key, sizeof taken.key, "%.*s", SPAN_ARGS(message->key));
    snprintf(taken.id, sizeof taken.id, "%.*s", SPAN_ARGS(message->id));
    snprintf(taken.steps, sizeof taken.steps, "%.*s", SPAN_ARGS(message->steps));
    snprintf(taken.body, sizeof taken.body, "%.*s", SPAN_ARGS(body));
    buffer_free(&expanded);
    outbox_confirm(outbox, rig.last_tag, false);
    outbox_settle(outbox);
    return true;
}

static void expect(const char *steps, const char *body)
{
    assert_true(take());
    assert_string_equal(taken.body, body);
    assert_string_equal(taken.steps, steps);
}

static uint64_t pending(void)
{
    return spool_stats(rig.spool).pending_count;
}

TEST(readings_wait_for_the_first_ones_time_and_hold_up_no_other_message)
{
    begin(MIB);
    const struct message hourly = {.batch_ms = HOUR_MS};
    send_reading(hourly, "a");
    wait_for(HOUR_MS - 1);
    send_reading((struct message){0}, "alone");
    send_reading(hourly, "b\r\n");
    send_reading(hourly, "");
    expect("", "alone");
    assert_false(take());
    assert_int_equal(spool_due_ms(rig.spool), machine.uptime_ms + 1);
    wait_for(1);
    assert_int_equal(pending(), 3);
    expect("1,2,1", "a\nb\n\n");
    assert_int_equal(taken.message.seq, 4);
    assert_int_equal(pending(), 0);
    assert_int_equal(rig_total(COUNT_CONFIRMED), 4);
}

TEST(a_reading_that_waits_costs_one_sync)
{
    const struct message hourly = {.batch_ms = HOUR_MS};
    begin(64 * MIB);
    send_reading(hourly, "first");
    wait_for(10 * SECOND_MS);
    uint64_t sync_count = disk.sync_count;
    for (int i = 0; i < 100; i++) {
        send_reading(hourly, "next");
        wait_for(10 * SECOND_MS);
    }
    assert_int_equal(disk.sync_count - sync_count, 100);
}

TEST(readings_that_differ_in_anything_do_not_share_a_batch)
{
    const struct message kinds[] = {
        {.key = span_of("level")},
        {.type = span_of("t")},
        {.content_type = span_of("a/b")},
        {.headers = {"a=b", 4}},
        {.priority = PRIORITY_LOW},
        {.delay_ms = 1},
        {.expire_ms = DAY_MS},
        {.delay_ms = 0},
    };
    begin(MIB);
    for (size_t i = 0; i < 2 * COUNT_OF(kinds); i++) {
        struct message reading = kinds[i % COUNT_OF(kinds)];
        reading.batch_ms = MINUTE_MS;
        send_reading(reading, i < COUNT_OF(kinds) ? "a" : "b");
    }
    wait_for(MINUTE_MS);
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        assert_true(take());
        assert_string_equal(taken.body, "a\nb\n");
    }
    assert_false(take());
}

TEST(each_of_four_durations_keeps_its_own_rhythm_and_further_ones_are_never_late)
{
    static const int64_t batches_s[] = {3600, 10, 600, 60, 30, 1800};
    for (size_t count = 4; count <= COUNT_OF(batches_s); count += 2) {
        unsigned batch_counts[COUNT_OF(batches_s)] = {0};
        int64_t oldest_s[COUNT_OF(batches_s)] = {0};
        begin(64 * MIB);
        for (int64_t second = 0; second < 3600; second += 10) {
            for (size_t i = 0; i < count; i++) {
                const char key[] = {(char)('0' + i), '\0'};
                send_reading(
                    (struct message){.key = span_of(key), .batch_ms = batches_s[i] * SECOND_MS},
                    "x");
            }
            wait_for(10 * SECOND_MS);
            while (take()) {
                batch_counts[*taken.key - '0']++;
                oldest_s[*taken.key - '0'] = second + 10;
            }
            for (size_t i = 0; i < count; i++)
                assert_in_range(second + 10 - oldest_s[i], 0, batches_s[i] - 1);
        }
        for (size_t i = 0; i < (count == 4 ? 4 : 3); i++)
            assert_int_equal(batch_counts[i], 3600 / batches_s[i]);
    }
}

TEST(no_reading_of_a_delayed_batch_is_early)
{
    begin(MIB);
    struct message delayed = {.batch_ms = MINUTE_MS, .delay_ms = HOUR_MS};
    send_reading(delayed, "a");
    wait_for(50 * SECOND_MS);
    send_reading(delayed, "b");
    /* This one was left in the drop folder earlier, and must not set the others' time. */
    delayed.key = span_of("flow");
    delayed.id = delayed.body = span_of("old");
    delayed.accepted = timekeeper_now(&rig.timekeeper);
    delayed.accepted.uptime_ms -= 40 * SECOND_MS;
    spool_begin(rig.spool);
    assert_true(spool_import(rig.spool, &delayed, &rig.error));
    assert_true(spool_commit(rig.spool, &rig.error));
    wait_for(10 * SECOND_MS);
    expect("1x2", "a\nb\n");
    assert_in_range(timing_remaining_ms(&taken.message, timekeeper_now(&rig.timekeeper)),
                    HOUR_MS - 10 * SECOND_MS, HOUR_MS - 10 * SECOND_MS + 1);
    expect("3", "old\n");
}

TEST(a_reading_from_before_the_clock_was_set_gets_its_date_when_it_is_published)
{
    const struct message row = {.batch_ms = MINUTE_MS, .format = LINE_CSV, .columns = span_of("v")};
    begin(MIB);
    send_reading(row, "1");
    wait_for(MINUTE_MS);
    expect("1", "uptime_ms,v\n5000,1\n");
    send_reading(row, "2");
    wait_for(MINUTE_MS);
    send_reading(row, "3");
    wait_for(1500);
    assert_true(units_parse_time("2030-01-01T00:10:00Z", &machine.wall_ms, &rig.error));
    timekeeper_update(&rig.timekeeper, &(struct clock_setting){.mode = CLOCK_MODE_TRUSTED});
    send_reading(row, "4");
    wait_for(SECOND_MS);
    rig_reboot();
    send_reading(row, "5");
    wait_for(MINUTE_MS);
    expect("2", "time,v\n2030-01-01T00:08:58.500Z,2\n");
    expect("3,1", "time,v\n2030-01-01T00:09:58.500Z,3\n2030-01-01T00:10:00.000Z,4\n");
    expect("5", "uptime_ms,v\n5000,5\n");
}

TEST(each_reading_expires_by_itself_and_is_counted)
{
    const struct message fleeting = {.batch_ms = MINUTE_MS, .expire_ms = HOUR_MS};
    begin(MIB);
    for (int batch = 0; batch < 2; batch++) {
        for (int i = 0; i < 3; i++) {
            send_reading(fleeting, (const char[]){(char)('a' + 3 * batch + i), '\0'});
            wait_for(20 * SECOND_MS);
        }
    }
    wait_for(HOUR_MS - 50 * SECOND_MS);
    assert_int_equal(rig_total(COUNT_EXPIRED), 3);
    assert_int_equal(pending(), 3);
    expect("5,1", "e\nf\n");
    assert_int_equal(rig_total(COUNT_EXPIRED), 4);
    assert_int_equal(rig_total(COUNT_CONFIRMED), 2);
}

static bool add_id(void *context, struct message *message, bool is_retry)
{
    (void)is_retry;
    buffer_add(context, message->id);
    return true;
}

static void expect_listed(const char *ids)
{
    struct buffer listed = {0};
    struct spool_bookmark bookmark = {0};
    while (!spool_bookmark_is_at_end(&bookmark))
        assert_true(spool_list(rig.spool, &bookmark, add_id, &listed, &rig.error));
    assert_span(buffer_span(&listed), ids);
    assert_int_equal(pending(), strlen(ids));
    buffer_free(&listed);
}

TEST(a_reading_can_be_listed_and_cancelled_before_and_after_its_batch_is_closed)
{
    begin(MIB);
    rig.sent_count = 10;
    for (const char *digit = "123456"; *digit; digit++)
        send_reading((struct message){.batch_ms = MINUTE_MS}, (const char[]){*digit, '\0'});
    assert_true(rig_cancel(2));
    expect_listed("13456");
    wait_for(MINUTE_MS);
    assert_true(rig_cancel(6));
    assert_true(rig_cancel(3));
    assert_false(rig_cancel(3));
    rig_reboot();
    expect_listed("145");
    expect("1,3,1", "1\n4\n5\n");
    assert_int_equal(taken.message.seq, 5);
    assert_int_equal(rig_total(COUNT_CANCELLED), 3);
}

TEST(a_batch_keeps_its_id_only_as_long_as_it_has_the_same_readings)
{
    char ids[3][sizeof taken.id];
    for (int run = 0; run < 3; run++) {
        begin(MIB);
        send_reading((struct message){.batch_ms = run < 2 ? MINUTE_MS : 0}, "a");
        send_reading((struct message){.batch_ms = MINUTE_MS}, "b");
        wait_for(MINUTE_MS);
        while (take())
            memcpy(ids[run], taken.id, sizeof taken.id);
    }
    assert_string_equal(ids[0], ids[1]);
    assert_string_not_equal(ids[0], ids[2]);

    /* These ids leave no room for the checksum. */
    for (int run = 0; run < 2; run++) {
        char id[MESSAGE_MAX_NAME_BYTES];
        memset(id, 'a' + run, sizeof id);
        begin(MIB);
        send_reading((struct message){.id = {id, sizeof id}, .batch_ms = 1}, "a");
        wait_for(1);
        assert_true(take());
        memcpy(ids[run], taken.id, sizeof taken.id);
    }
    assert_string_not_equal(ids[0], ids[1]);
}

/* Takes all that there is, and checks that each key's readings are the numbers from its first on.
 */
static unsigned take_numbers(unsigned key_count, unsigned *batch_count)
{
    int64_t last_seqs[100] = {0};
    unsigned count = 0;
    int64_t end_ms = machine.uptime_ms + DAY_MS;
    for (*batch_count = 0; pending() && machine.uptime_ms < end_ms; wait_for(20 * SECOND_MS)) {
        for (; take(); ++*batch_count) {
            assert_in_range(taken.wire_bytes, 1, 16 * KIB);
            struct span lines = span_of(taken.body);
            for (struct steps_reader steps = {.rest = span_of(taken.steps)};
                 steps_reader_next(&steps); count++) {
                int64_t number;
                assert_true(span_to_number(span_cut(&lines, '\n'), &number));
                assert_int_equal(number, steps.seq);
                int64_t *last_seq = &last_seqs[number % key_count];
                assert_true(!*last_seq || number == *last_seq + key_count);
                *last_seq = number;
            }
            assert_int_equal(lines.size, 0);
        }
    }
    return count;
}

/* Returns how many were accepted. */
static unsigned send_numbers(unsigned count, unsigned key_count)
{
    for (unsigned number = 1; number <= count; number++) {
        char key[12];
        char line[64];
        snprintf(key, sizeof key, "%u", number % key_count);
        snprintf(line, sizeof line, "%040u", number);
        const struct message reading = {
            .id = span_of("x"), .key = span_of(key), .batch_ms = HOUR_MS};
        if (!try_to_send(reading, line))
            return number - 1;
    }
    return count;
}

TEST(a_large_backlog_of_many_keys_goes_in_order_in_batches_that_are_small_enough)
{
    skip_at_low_effort();
    for (unsigned key_count = 1; key_count <= 100; key_count *= 100) {
        unsigned batch_count;
        begin(64 * MIB);
        assert_int_equal(send_numbers(9000, key_count), 9000);
        assert_int_equal(pending(), 9000);
        assert_int_equal(take_numbers(key_count, &batch_count), 9000);
        assert_in_range(batch_count, 23, key_count == 1 ? 26 : 300);
    }
}

TEST(a_full_spool_still_closes_its_batches_within_its_cap)
{
    unsigned batch_count;
    begin(32 * KIB);
    unsigned count = send_numbers(5000, 3);
    assert_int_equal(rig.error.kind, ERROR_SPOOL_FULL);
    assert_in_range(count, 250, 4999);
    assert_int_equal(take_numbers(3, &batch_count), count);
    assert_in_range(disk.peak_bytes, 1, 32 * KIB);
}

TEST(readings_that_are_over_a_lowered_max_size_drain)
{
    for (int mode = 0; mode < 2; mode++) {
        unsigned batch_count;
        begin(64 * MIB);
        assert_int_equal(send_numbers(2000, 1), 2000);
        rig.config.spool.max_size_bytes = 32 * KIB;
        rig.config.spool.when_full = mode ? WHEN_FULL_DROP_OLDEST : WHEN_FULL_REJECT;
        rig_restart();
        assert_int_equal(take_numbers(1, &batch_count), 2000);
        assert_in_range(batch_count, 5, 20);
        send_reading((struct message){0}, "alone");
    }
}

TEST(a_reading_that_is_larger_than_the_room_of_a_lowered_max_size_drains)
{
    static char line[15 * 1024];
    memset(line, 'x', sizeof line - 1);
    begin(64 * MIB);
    send_reading((struct message){.id = span_of("x"), .batch_ms = HOUR_MS}, line);
    rig.config.spool.max_size_bytes = 32 * KIB;
    rig_restart();
    wait_for(1);
    assert_true(take());
    assert_int_equal(taken.wire_bytes, sizeof line);
}

TEST(a_lane_that_cannot_be_opened_holds_up_no_batch)
{
    begin(MIB);
    int spool_folder = disk_open_folder(rig.state.root, "spool");
    int file = disk_open(spool_folder, "telemetry-low-now", DISK_WRITE);
    disk_close(&file);
    disk_close(&spool_folder);
    rig_restart();
    assert_false(try_to_send((struct message){.priority = PRIORITY_LOW}, "refused"));
    send_reading((struct message){.batch_ms = 1, .priority = PRIORITY_LOW}, "low");
    send_reading((struct message){.batch_ms = 2}, "normal");
    wait_for(2);
    expect("2", "normal\n");
    expect("1", "low\n");
}

TEST(a_batch_keeps_to_its_size_when_its_readings_get_their_dates)
{
    const struct message row = {.batch_ms = MINUTE_MS, .format = LINE_CSV, .columns = span_of("v")};
    begin(MIB);
    rig.config.spool.max_message_bytes = KIB;
    rig_restart();
    for (int i = 0; i < 100; i++)
        send_reading(row, "1");
    wait_for(MINUTE_MS);
    assert_true(units_parse_time("2030-01-01T00:10:00Z", &machine.wall_ms, &rig.error));
    timekeeper_update(&rig.timekeeper, &(struct clock_setting){.mode = CLOCK_MODE_TRUSTED});
    assert_true(take());
    assert_non_null(strstr(taken.body, "2030-01-01"));
    assert_in_range(taken.wire_bytes, 900, KIB);
}

TEST(drop_oldest_counts_each_reading_that_it_drops)
{
    unsigned batch_count;
    begin(32 * KIB);
    rig.config.spool.when_full = WHEN_FULL_DROP_OLDEST;
    rig_restart();
    assert_int_equal(send_numbers(1500, 1), 1500);
    uint64_t dropped_count = rig_total(COUNT_OVERFLOW);
    assert_in_range(dropped_count, 1000, 1499);
    assert_int_equal(pending(), 1500 - dropped_count);
    assert_int_equal(take_numbers(1, &batch_count), 1500 - dropped_count);
    assert_int_equal(taken.message.seq, 1500);
}

TEST(a_drop_folder_that_fills_the_spool_with_readings_drains)
{
    rig_reset_with_batches(1, 64 * KIB);
    while (rig_leave(3, 1))
        continue;
    assert_int_equal(rig.error.kind, ERROR_SPOOL_FULL);
    assert_int_equal(rig_drain(), 0);
    assert_null(rig.violation);
    assert_in_range(disk.peak_bytes, 1, 64 * KIB);
}

TEST(damage_to_a_waiting_reading_loses_only_that_one)
{
    begin(MIB);
    send_reading((struct message){.batch_ms = MINUTE_MS, .id = span_of("a")}, "first");
    send_reading((struct message){.batch_ms = MINUTE_MS, .id = span_of("b")}, "second");
    send_reading((struct message){.batch_ms = MINUTE_MS, .id = span_of("c")}, "third");
    struct span contents = buffer_span(&sim_find_file(".log", 0)->visible);
    *(char *)span_find(contents, span_of("second")) ^= 1;
    wait_for(MINUTE_MS);
    expect("1", "first\n");
    expect("3", "third\n");
    assert_int_equal(rig_total(COUNT_DAMAGED), 1);
}

TEST(only_a_batch_that_gzip_makes_smaller_is_compressed)
{
    begin(MIB);
    rig.config.spool.compression = COMPRESSION_GZIP;
    rig_restart();
    static const char zeros[] = "0000000000000000000000000000000000000000000000000000000000000000";
    send_reading((struct message){0}, zeros);
    send_reading((struct message){.batch_ms = 1}, "1");
    send_reading((struct message){.batch_ms = 1, .key = span_of("zeros")}, zeros);
    wait_for(1);
    for (int i = 0; i < 3; i++) {
        assert_true(take());
        assert_int_equal(taken.message.content_encoding.size, i == 2 ? 4 : 0);
    }
    assert_in_range(taken.wire_bytes, 19, 30);
}

TEST(steps_are_read_as_the_manual_says_and_broken_ones_are_refused)
{
    static const int64_t seqs[] = {17, 18, 19, 20, 25};
    static const char *const broken[] = {"0",  "1x0",   "x", "1,,2",
                                         "-1", "1x2x3", "a", "9223372036854775807,1"};
    struct steps_writer writer = {0};
    struct steps_reader reader = {.rest = span_of("17,1x3,5")};
    for (size_t i = 0; i < COUNT_OF(seqs); i++) {
        steps_writer_add(&writer, (uint64_t)seqs[i]);
        assert_true(steps_reader_next(&reader));
        assert_int_equal(reader.seq, seqs[i]);
    }
    assert_false(steps_reader_next(&reader) || reader.is_broken);
    assert_span(buffer_span(&writer.text), "17,1x3,5");
    buffer_free(&writer.text);
    for (size_t i = 0; i < COUNT_OF(broken); i++) {
        reader = (struct steps_reader){.rest = span_of(broken[i])};
        while (steps_reader_next(&reader))
            continue;
        assert_true(reader.is_broken);
    }
}

SUITE(test_batches)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(readings_wait_for_the_first_ones_time_and_hold_up_no_other_message),
        cmocka_unit_test(a_reading_that_waits_costs_one_sync),
        cmocka_unit_test(readings_that_differ_in_anything_do_not_share_a_batch),
        cmocka_unit_test(
            each_of_four_durations_keeps_its_own_rhythm_and_further_ones_are_never_late),
        cmocka_unit_test(no_reading_of_a_delayed_batch_is_early),
        cmocka_unit_test(
            a_reading_from_before_the_clock_was_set_gets_its_date_when_it_is_published),
        cmocka_unit_test(each_reading_expires_by_itself_and_is_counted),
        cmocka_unit_test(
            a_reading_can_be_listed_and_cancelled_before_and_after_its_batch_is_closed),
        cmocka_unit_test(a_batch_keeps_its_id_only_as_long_as_it_has_the_same_readings),
        cmocka_unit_test(
            a_large_backlog_of_many_keys_goes_in_order_in_batches_that_are_small_enough),
        cmocka_unit_test(a_full_spool_still_closes_its_batches_within_its_cap),
        cmocka_unit_test(readings_that_are_over_a_lowered_max_size_drain),
        cmocka_unit_test(a_reading_that_is_larger_than_the_room_of_a_lowered_max_size_drains),
        cmocka_unit_test(a_lane_that_cannot_be_opened_holds_up_no_batch),
        cmocka_unit_test(a_batch_keeps_to_its_size_when_its_readings_get_their_dates),
        cmocka_unit_test(drop_oldest_counts_each_reading_that_it_drops),
        cmocka_unit_test(a_drop_folder_that_fills_the_spool_with_readings_drains),
        cmocka_unit_test(damage_to_a_waiting_reading_loses_only_that_one),
        cmocka_unit_test(only_a_batch_that_gzip_makes_smaller_is_compressed),
        cmocka_unit_test(steps_are_read_as_the_manual_says_and_broken_ones_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
