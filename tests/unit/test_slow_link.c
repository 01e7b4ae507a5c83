/* The outgoing side on links that are slow, far away or keep dropping, in simulated time. The link
 * takes any number of bytes at once, so only the broker's answers can show how slow it is. */
#include "base/units.h"
#include "support/fake_machine.h"
#include "support/sim_disk.h"
#include "support/testing.h"
#include "support/uplink_rig.h"

#include <stdio.h>

static const struct link_speed poor_link = {.round_trip_ms = 600, .bytes_per_s = 2000};
static const struct link_speed far_link = {.round_trip_ms = 600, .bytes_per_s = 10000000};

/* The first letter of a message's key says what becomes of it. */
enum {
    ALARM = 'a',
    FORBIDDEN = 'f',
    GOOD = 'g',
    LARGE = 'l',
    REFUSED = 'x', /* the results of commands have an r */
};

static struct {
    unsigned sent_count;
    unsigned counts[128]; /* by that letter */
    int64_t last_delivery_ms;
    int64_t last_good_seq;
    bool is_out_of_order;
    unsigned refusal_count;
} arrivals;

static enum verdict judge(const struct publication *publication)
{
    arrivals.refusal_count += publication->key[0] == REFUSED;
    return publication->key[0] == REFUSED ? VERDICT_CLOSE : VERDICT_CONFIRM;
}

static void keep(const struct publication *publication)
{
    arrivals.counts[(int)publication->key[0]]++;
    arrivals.last_delivery_ms = publication->delivery_ms;
}

static void reset(void)
{
    uplink_rig_reset(1);
    memset(&arrivals, 0, sizeof arrivals);
    broker.judge = judge;
    broker.keep = keep;
    broker.forbidden_keys = "f";
    rig.config.spool.max_size_bytes = 64 * MIB;
    spool_configure(rig.spool, &rig.config.spool);
    for (enum target target = 0; target < TARGET_COUNT; target++)
        rig.config.destinations[target].max_delay_ms = MESSAGE_MAX_DELAY_MS;
}

/* The broker has its ladders, and the agent has only just connected over such a link. */
static void start(struct link_speed speed)
{
    reset();
    uplink_rig_run_for(SECOND_MS);
    broker_cut_connection();
    broker.speed = speed;
    uplink_rig_run_for(10 * SECOND_MS);
    assert_true(uplink_status(agent.uplink).is_connected);
    broker.connect_count = broker.close_count = 0;
}

/* Each message gets a key of its own, which is its id too. */
static void add(char kind, size_t size_bytes, struct message message)
{
    static char body[MIB];
    char key[16];
    snprintf(key, sizeof key, "%c%u", kind, arrivals.sent_count++);
    message.id = message.key = span_of(key);
    message.body = (struct span){body, size_bytes};
    message.accepted = timekeeper_now(&rig.timekeeper);
    spool_begin(rig.spool);
    assert_true(spool_accept(rig.spool, &message, &rig.error));
    assert_true(spool_commit(rig.spool, &rig.error));
}

static void add_many(char kind, unsigned count, enum priority priority)
{
    for (unsigned i = 0; i < count; i++)
        add(kind, 200, (struct message){.priority = priority});
}

static void add_large(size_t size_bytes)
{
    add(LARGE, size_bytes, (struct message){0});
}

static void run_for(int64_t duration_ms)
{
    uplink_rig_send(0);
    uplink_rig_run_for(duration_ms);
    assert_null(rig.violation);
}

static uint64_t pending(void)
{
    return spool_stats(rig.spool).pending_count;
}

static void assert_alarm_passes_within(int64_t duration_ms)
{
    unsigned count = arrivals.counts[ALARM];
    add_many(ALARM, 1, PRIORITY_HIGH);
    run_for(duration_ms);
    assert_int_equal(arrivals.counts[ALARM], count + 1);
}

TEST(a_message_that_takes_many_heartbeats_is_delivered_at_the_speed_of_the_link)
{
    start(poor_link);
    add_large(300000);
    run_for(160 * SECOND_MS);
    assert_int_equal(arrivals.counts[LARGE], 1);
    assert_int_equal(broker.connect_count, 0);
}

TEST(confirms_may_wait_behind_commands_and_an_alarm_does_not)
{
    start((struct link_speed){.round_trip_ms = 600, .bytes_per_s = 400});
    run_for(MINUTE_MS);
    /* These take 100 s, and the agent's patience is 70 s. */
    commands.body_bytes = 4000;
    for (int i = 0; i < 10; i++)
        command_rig_order(KIND_HELD, DAY_MS);
    run_for(SECOND_MS);
    add_many(GOOD, 100, PRIORITY_LOW);
    run_for(40 * SECOND_MS);
    assert_alarm_passes_within(15 * SECOND_MS);
    run_for(5 * MINUTE_MS);
    assert_int_equal(arrivals.counts[GOOD], 100);
    assert_int_equal(broker.connect_count, 0);
}

TEST(a_trickle_of_readings_does_not_hide_a_node_that_confirms_nothing)
{
    start(poor_link);
    broker.nodes[broker.node] = NODE_ISOLATED;
    for (int i = 0; i < 10; i++) {
        add_many(GOOD, 1, PRIORITY_NORMAL);
        run_for(10 * SECOND_MS);
    }
    assert_int_equal(arrivals.counts[GOOD], 10);
    assert_int_equal(broker.connect_count, 1);
}

TEST(an_alarm_passes_a_backlog_at_any_moment)
{
    start(poor_link);
    add_many(GOOD, 1000, PRIORITY_LOW);
    for (int i = 0; i < 10; i++) {
        run_for(i * 700);
        assert_alarm_passes_within(7 * SECOND_MS);
    }
    /* The link has been kept busy for those 100 s. */
    assert_in_range(arrivals.counts[GOOD], 440, 600);
}

TEST(an_alarm_passes_a_large_message_and_leaves_the_spool_before_it)
{
    for (enum target target = 0; target < TARGET_COUNT; target++) {
        start(poor_link);
        add(LARGE, 300000, (struct message){.target = target});
        run_for(1);
        for (int i = 0; i < 5; i++) {
            assert_alarm_passes_within(9 * SECOND_MS);
            run_for(2 * SECOND_MS);
            assert_int_equal(pending(), 1);
        }
        run_for(2 * MINUTE_MS);
        assert_int_equal(arrivals.counts[LARGE], 1);
        assert_int_equal(arrivals.counts[ALARM], 5);
    }
}

static enum verdict judge_order(const struct publication *publication)
{
    struct wire_properties properties = wire_read_properties(buffer_span(&publication->header));
    int64_t seq = wire_find_number(properties.headers, "tarry-seq");
    if (publication->key[0] == GOOD) {
        arrivals.is_out_of_order |= seq < arrivals.last_good_seq;
        arrivals.last_good_seq = seq;
    }
    return VERDICT_CONFIRM;
}

TEST(high_messages_keep_their_order_between_the_two_channels)
{
    start(poor_link);
    broker.judge = judge_order;
    for (int i = 0; i < 100; i++) {
        if (i % 10 == 0)
            add_large(15000);
        add_many(GOOD, 1, PRIORITY_HIGH);
        run_for(chance(3000));
    }
    run_for(MINUTE_MS);
    assert_int_equal(arrivals.counts[GOOD], 100);
    assert_int_equal(arrivals.counts[LARGE], 10);
    assert_false(arrivals.is_out_of_order);
}

TEST(a_fast_link_fills_the_window_within_three_round_trips)
{
    start(far_link);
    add_many(GOOD, 5120, PRIORITY_NORMAL);
    run_for(13 * far_link.round_trip_ms);
    assert_int_equal(arrivals.counts[GOOD], 5120);
}

static void drop_every_20_s(void)
{
    broker.connection_lasts_ms = 20 * SECOND_MS;
    broker_cut_connection();
}

TEST(a_message_that_never_fits_steps_aside_and_is_tried_ever_more_rarely)
{
    start(poor_link);
    drop_every_20_s();
    add_large(1000000);
    add_many(GOOD, 20, PRIORITY_NORMAL);
    run_for(MINUTE_MS);
    assert_int_equal(arrivals.counts[GOOD], 20);
    struct uplink_status status = uplink_status(agent.uplink);
    assert_int_equal(status.stuck_message_count, 1);
    assert_string_equal(status.stuck_messages[0].id, "l0");
    assert_int_equal(status.stuck_messages[0].size_bytes, 1000000);
    assert_int_equal(status.stuck_messages[0].tries, 2);
    assert_in_range(status.stuck_messages[0].retry_in_ms, 0, 30 * SECOND_MS);

    for (int minute = 0; minute < 60; minute++) {
        add_many(GOOD, 1, PRIORITY_NORMAL);
        run_for(MINUTE_MS);
        assert_int_equal(pending(), 1);
    }
    /* The link has come up 170 times. The pauses double from 30 s to 10 minutes, less jitter. */
    assert_in_range(uplink_status(agent.uplink).stuck_messages[0].tries, 10, 18);
    assert_int_equal(rig_total(COUNT_REFUSALS), 0);

    broker.connection_lasts_ms = 0;
    run_for(20 * MINUTE_MS);
    assert_int_equal(arrivals.counts[LARGE], 1);
    assert_int_equal(pending(), 0);
    assert_int_equal(uplink_status(agent.uplink).stuck_message_count, 0);
}

TEST(many_messages_that_never_fit_cost_the_others_no_more_than_one_does)
{
    start(poor_link);
    drop_every_20_s();
    for (int i = 0; i < 10; i++) {
        add_large(200000);
        add_many(GOOD, 1, PRIORITY_NORMAL);
    }
    run_for(MINUTE_MS);
    assert_int_equal(arrivals.counts[GOOD], 10);

    /* A refused message is not stranded behind them in the retry lane. */
    add_many(FORBIDDEN, 1, PRIORITY_NORMAL);
    run_for(MINUTE_MS);
    broker.forbidden_keys = NULL;
    run_for(2 * HOUR_MS);
    assert_int_equal(arrivals.counts[FORBIDDEN], 1);

    broker.connection_lasts_ms = 0;
    run_for(HOUR_MS);
    assert_int_equal(arrivals.counts[LARGE], 10);
}

TEST(a_stuck_message_with_no_room_for_a_copy_is_passed_too)
{
    start(poor_link);
    rig.config.spool.max_size_bytes = 400 * KIB;
    spool_configure(rig.spool, &rig.config.spool);
    drop_every_20_s();
    add_large(300000);
    for (int minute = 1; minute <= 30; minute++) {
        add_many(GOOD, 10, PRIORITY_NORMAL);
        run_for(MINUTE_MS);
        assert_in_range(arrivals.counts[GOOD], 10 * minute, 10 * minute + 10);
    }
    assert_in_range(uplink_status(agent.uplink).stuck_messages[0].tries, 5, 14);
    broker.connection_lasts_ms = 0;
    run_for(20 * MINUTE_MS);
    assert_int_equal(arrivals.counts[LARGE], 1);
    assert_int_equal(pending(), 0);
    assert_int_equal(rig_total(COUNT_DAMAGED), 0);
}

TEST(a_stuck_message_that_expires_is_named_no_longer)
{
    start(poor_link);
    drop_every_20_s();
    add(LARGE, 300000, (struct message){.expire_ms = 5 * MINUTE_MS});
    run_for(4 * MINUTE_MS);
    assert_int_equal(uplink_status(agent.uplink).stuck_message_count, 1);
    run_for(2 * MINUTE_MS);
    assert_int_equal(uplink_status(agent.uplink).stuck_message_count, 0);
    assert_int_equal(rig_total(COUNT_EXPIRED), 1);
}

TEST(declaring_goes_on_where_the_last_connection_stopped)
{
    reset();
    broker.speed = poor_link;
    drop_every_20_s();
    int64_t due_ms = machine.wall_ms + 3456789012;
    add(GOOD, 200, (struct message){.delay_ms = 3456789012, .target = TARGET_COMMANDS});
    assert_alarm_passes_within(80 * SECOND_MS);
    run_for(3 * MINUTE_MS);
    assert_true(arrivals.counts[GOOD] > 0 && arrivals.last_delivery_ms >= due_ms);
    assert_true(broker_has("commands.delay.in") && broker_has("commands.pump-7"));
    /* There are 209 queues. Each connection repeats those that were on their way at its end. */
    assert_in_range(broker.queue_declare_count, 209, 260);
}

TEST(declaring_starts_afresh_if_its_first_part_is_gone)
{
    reset();
    broker.speed = poor_link;
    drop_every_20_s();
    run_for(20 * SECOND_MS);
    assert_true(broker_has("telemetry.delay.wait-5") && !broker_has("telemetry.delay.in"));
    broker_delete("telemetry.delay.wait-5");
    assert_alarm_passes_within(2 * MINUTE_MS);
    assert_true(broker_has("telemetry.delay.wait-5"));
}

TEST(after_a_restart_a_ladder_that_is_there_is_only_checked)
{
    start(poor_link);
    drop_every_20_s();
    uplink_rig_cut_power();
    broker.queue_declare_count = 0;
    broker.written_bytes = 0;
    assert_alarm_passes_within(12 * SECOND_MS);
    run_for(7 * SECOND_MS);
    assert_true(uplink_status(agent.uplink).is_connected);
    /* Those are the command queue, and the parked queue and the drain queue of each ladder. */
    assert_int_equal(broker.queue_declare_count, 5);
    assert_in_range(broker.written_bytes, 0, 17000);
}

TEST(after_a_restart_a_queue_that_is_missing_from_either_ladder_is_declared)
{
    start(far_link);
    broker_delete("telemetry.delay.wait-300");
    broker_delete("commands.delay.wait-70000");
    uplink_rig_cut_power();
    run_for(20 * SECOND_MS);
    assert_true(broker_has("telemetry.delay.wait-300") && broker_has("commands.delay.wait-70000"));
}

TEST(one_forbidden_key_costs_a_few_round_trips)
{
    start(far_link);
    add_many(FORBIDDEN, 1, PRIORITY_NORMAL);
    add_many(GOOD, 600, PRIORITY_NORMAL);
    run_for(4 * SECOND_MS);
    assert_int_equal(arrivals.counts[GOOD], 600);
}

TEST(a_thousand_forbidden_keys_hold_a_thousand_good_ones_for_less_than_a_minute)
{
    start(far_link);
    broker.judge = judge_order;
    add_many(FORBIDDEN, 1, PRIORITY_NORMAL);
    for (int i = 0; i < 1000; i++) {
        add_many(FORBIDDEN, 1, PRIORITY_NORMAL);
        add_many(GOOD, 1, PRIORITY_NORMAL);
    }
    run_for(35 * SECOND_MS);
    assert_int_equal(arrivals.counts[GOOD], 1000);
    assert_false(arrivals.is_out_of_order);
    assert_int_equal(spool_stats(rig.spool).retry_count, 1001);

    broker.forbidden_keys = NULL;
    run_for(15 * MINUTE_MS);
    assert_int_equal(arrivals.counts[FORBIDDEN], 1001);
    assert_int_equal(broker.connect_count, 0);
}

TEST(a_message_that_is_refused_for_another_reason_is_found_at_the_second_close)
{
    start(far_link);
    /* The confirms of those before it are lost with the channel each time. */
    broker.holds_confirms = true;
    add_many(GOOD, 15, PRIORITY_NORMAL);
    add_many(REFUSED, 1, PRIORITY_NORMAL);
    add_many(GOOD, 600, PRIORITY_NORMAL);
    run_for(4 * far_link.round_trip_ms);
    broker.holds_confirms = false;
    run_for(5 * far_link.round_trip_ms);
    assert_int_equal(arrivals.counts[GOOD], 615);
    assert_int_equal(spool_stats(rig.spool).retry_count, 1);
    assert_in_range(arrivals.refusal_count, 2, 3);
}

TEST(no_turn_reads_much_of_a_backlog_of_large_messages_that_are_expired_or_forbidden)
{
    start(far_link);
    add_many(FORBIDDEN, 2, PRIORITY_NORMAL);
    for (int i = 0; i < 12; i++)
        add(FORBIDDEN, MIB, (struct message){0});
    for (int i = 0; i < 12; i++) {
        add(LARGE, MIB, (struct message){.expire_ms = 1});
        add_many(GOOD, 1, PRIORITY_NORMAL);
    }
    for (int turn = 0; turn < 200; turn++) {
        machine_wait(100);
        broker_work();
        disk.read_bytes = 0;
        uplink_read(agent.uplink);
        uplink_write(agent.uplink);
        spool_step(rig.spool);
        assert_in_range(disk.read_bytes, 0, 8 * MIB);
    }
    assert_int_equal(arrivals.counts[GOOD], 12);
    assert_int_equal(rig_total(COUNT_EXPIRED), 12);
}

TEST(a_retry_gets_its_turn_in_a_backlog_that_never_ends)
{
    start(poor_link);
    add_many(FORBIDDEN, 1, PRIORITY_NORMAL);
    add_many(GOOD, 1000, PRIORITY_NORMAL);
    run_for(10 * SECOND_MS);
    broker.forbidden_keys = NULL;
    run_for(MINUTE_MS);
    assert_int_equal(arrivals.counts[FORBIDDEN], 1);
    assert_in_range(arrivals.counts[GOOD], 200, 999);
}

TEST(a_broker_that_allows_few_channels_gets_no_more)
{
    for (unsigned most_channels = 2; most_channels <= 3; most_channels++) {
        reset();
        broker.speed = far_link;
        broker.most_channels = most_channels;
        for (int i = 0; i < 10; i++) {
            add_many(FORBIDDEN, 1, PRIORITY_NORMAL);
            add_many(GOOD, 50, PRIORITY_NORMAL);
        }
        run_for(2 * MINUTE_MS);
        assert_int_equal(pending(), 10);
        assert_in_range(broker.connect_count, 2, 3);
    }
}

TEST(a_stuck_message_does_not_make_smaller_ones_stuck)
{
    start(poor_link);
    drop_every_20_s();
    add_large(1000000);
    for (int i = 0; i < 50; i++)
        add(GOOD, 10000, (struct message){.priority = i % 2 ? PRIORITY_HIGH : PRIORITY_NORMAL});
    for (int minute = 0; minute < 15; minute++) {
        run_for(MINUTE_MS);
        assert_in_range(uplink_status(agent.uplink).stuck_message_count, 0, 1);
    }
    assert_true(arrivals.counts[GOOD] >= 50);
    assert_int_equal(pending(), 1);
}

static void note_cancel(void *context, bool is_cancelled)
{
    *(bool *)context = is_cancelled;
}

TEST(a_stuck_message_can_be_cancelled_with_or_without_room_for_a_copy)
{
    const int64_t sizes_bytes[] = {64 * MIB, 400 * KIB};
    for (size_t i = 0; i < COUNT_OF(sizes_bytes); i++) {
        start(poor_link);
        rig.config.spool.max_size_bytes = sizes_bytes[i];
        spool_configure(rig.spool, &rig.config.spool);
        drop_every_20_s();
        add_large(300000);
        add_many(GOOD, 10, PRIORITY_NORMAL);
        run_for(10 * MINUTE_MS);
        while (uplink_status(agent.uplink).stuck_messages[0].retry_in_ms < MINUTE_MS)
            run_for(10 * SECOND_MS);
        run_for(30 * SECOND_MS);

        bool is_cancelled = false;
        struct spool_bookmark bookmark = {0};
        assert_true(spool_cancel(rig.spool, span_of("l0"), &bookmark, note_cancel, &is_cancelled,
                                 &rig.error));
        assert_true(is_cancelled);
        broker.connection_lasts_ms = 0;
        run_for(20 * MINUTE_MS);
        assert_int_equal(arrivals.counts[LARGE], 0);
        assert_int_equal(arrivals.counts[GOOD], 10);
        assert_int_equal(pending(), 0);
        assert_int_equal(uplink_status(agent.uplink).stuck_message_count, 0);
    }
}

TEST(a_large_message_gets_through_with_no_channel_to_measure_the_link)
{
    reset();
    broker.most_channels = 2;
    broker.speed = poor_link;
    add_large(300000);
    run_for(15 * MINUTE_MS);
    assert_int_equal(arrivals.counts[LARGE], 1);
}

TEST(an_upload_waits_for_a_command_that_is_slow_to_come)
{
    const struct link_speed speeds[] = {{.round_trip_ms = 6000, .bytes_per_s = 100000},
                                        {.round_trip_ms = 600, .bytes_per_s = 400}};
    for (size_t i = 0; i < COUNT_OF(speeds); i++) {
        reset();
        rig.config.upload.interval_ms = HOUR_MS;
        run_for(MINUTE_MS);
        assert_false(uplink_status(agent.uplink).is_connected);
        broker.speed = speeds[i];
        commands.body_bytes = 12000;
        command_rig_order(KIND_PLAIN, 0);
        run_for(70 * MINUTE_MS);
        assert_int_equal(commands.orders[0].starts, 1);
        assert_false(uplink_status(agent.uplink).is_connected);
    }
}

SUITE(test_slow_link)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(
            a_message_that_takes_many_heartbeats_is_delivered_at_the_speed_of_the_link),
        cmocka_unit_test(confirms_may_wait_behind_commands_and_an_alarm_does_not),
        cmocka_unit_test(a_trickle_of_readings_does_not_hide_a_node_that_confirms_nothing),
        cmocka_unit_test(an_alarm_passes_a_backlog_at_any_moment),
        cmocka_unit_test(an_alarm_passes_a_large_message_and_leaves_the_spool_before_it),
        cmocka_unit_test(high_messages_keep_their_order_between_the_two_channels),
        cmocka_unit_test(a_fast_link_fills_the_window_within_three_round_trips),
        cmocka_unit_test(a_message_that_never_fits_steps_aside_and_is_tried_ever_more_rarely),
        cmocka_unit_test(many_messages_that_never_fit_cost_the_others_no_more_than_one_does),
        cmocka_unit_test(a_stuck_message_with_no_room_for_a_copy_is_passed_too),
        cmocka_unit_test(a_stuck_message_that_expires_is_named_no_longer),
        cmocka_unit_test(declaring_goes_on_where_the_last_connection_stopped),
        cmocka_unit_test(declaring_starts_afresh_if_its_first_part_is_gone),
        cmocka_unit_test(after_a_restart_a_ladder_that_is_there_is_only_checked),
        cmocka_unit_test(after_a_restart_a_queue_that_is_missing_from_either_ladder_is_declared),
        cmocka_unit_test(one_forbidden_key_costs_a_few_round_trips),
        cmocka_unit_test(
            a_thousand_forbidden_keys_hold_a_thousand_good_ones_for_less_than_a_minute),
        cmocka_unit_test(a_message_that_is_refused_for_another_reason_is_found_at_the_second_close),
        cmocka_unit_test(
            no_turn_reads_much_of_a_backlog_of_large_messages_that_are_expired_or_forbidden),
        cmocka_unit_test(a_retry_gets_its_turn_in_a_backlog_that_never_ends),
        cmocka_unit_test(a_broker_that_allows_few_channels_gets_no_more),
        cmocka_unit_test(a_stuck_message_does_not_make_smaller_ones_stuck),
        cmocka_unit_test(a_stuck_message_can_be_cancelled_with_or_without_room_for_a_copy),
        cmocka_unit_test(a_large_message_gets_through_with_no_channel_to_measure_the_link),
        cmocka_unit_test(an_upload_waits_for_a_command_that_is_slow_to_come),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
