/* The month's count of bytes, its limit, and the pauses after a refused login, in simulated time.
 * The scripted broker counts what the agent reads and writes. */
#include "base/units.h"
#include "support/fake_machine.h"
#include "support/sim_disk.h"
#include "support/testing.h"
#include "support/uplink_rig.h"
#include "uplink/channel_numbers.h"

enum {
    LIMIT_BYTES = 100 * 1024,
    BODY_BYTES = 1000,
};

static unsigned arrived_count;

static enum verdict confirm_all(const struct publication *publication)
{
    (void)publication;
    return VERDICT_CONFIRM;
}

static void keep(const struct publication *publication)
{
    (void)publication;
    arrived_count++;
}

static int64_t time_of(const char *text)
{
    int64_t epoch_ms = 0;
    assert_true(units_parse_time(text, &epoch_ms, &rig.error));
    return epoch_ms;
}

static void run_for(int64_t duration_ms)
{
    uplink_rig_send(0);
    uplink_rig_run_for(duration_ms);
    assert_null(rig.violation);
}

static void set_clock(const char *text)
{
    machine.wall_ms = time_of(text);
    machine.is_synchronised = true;
    timekeeper_update(&rig.timekeeper, &rig.config.clock);
}

/* The agent takes commands, has not taken a turn yet, and does not know the date. */
static void start(int64_t monthly_bytes)
{
    uplink_rig_reset(1);
    arrived_count = 0;
    broker.judge = confirm_all;
    broker.keep = keep;
    rig.config.spool.max_size_bytes = 64 * MIB;
    rig.config.spool.max_message_bytes = MIB;
    spool_configure(rig.spool, &rig.config.spool);
    rig.config.broker.heartbeat_ms = 6 * HOUR_MS;
    /* The ladders are declared beforehand, and are then struck from the ledger. */
    run_for(SECOND_MS);
    uplink_reset(agent.uplink);
    for (enum counter value = BUDGET_USED_BYTES; value <= BUDGET_CLOCK_MONTH; value++)
        counters_note(&rig.counters, value, 0);
    spool_save(rig.spool);
    rig.config.broker.declare = false;
    rig.config.upload.monthly_bytes = monthly_bytes;
    rig.config.clock.mode = CLOCK_MODE_AUTO;
    uplink_rig_cut_power();
}

static void add(unsigned count, struct message message)
{
    static char body[16 * 1024];
    message.id = message.key = span_of("reading");
    memset(body, 'x', sizeof body);
    message.body = (struct span){body, message.body.size ? message.body.size : BODY_BYTES};
    message.accepted = timekeeper_now(&rig.timekeeper);
    spool_begin(rig.spool);
    for (unsigned i = 0; i < count; i++)
        assert_true(spool_accept(rig.spool, &message, &rig.error));
    assert_true(spool_commit(rig.spool, &rig.error));
}

static uint64_t used_bytes(void)
{
    return uplink_status(agent.uplink).budget->used_bytes;
}

static bool is_spent(void)
{
    return used_bytes() >= (uint64_t)rig.config.upload.monthly_bytes;
}

/* Returns how many budgets the backlog has been given so far. */
static unsigned count_budgets(void)
{
    const unsigned messages_in_a_budget = LIMIT_BYTES / (BODY_BYTES + 200);
    run_for(MINUTE_MS);
    assert_true(is_spent());
    return (arrived_count + messages_in_a_budget / 2) / messages_in_a_budget;
}

static void start_with_backlog(const char *date)
{
    start(LIMIT_BYTES);
    if (date)
        set_clock(date);
    add(1000, (struct message){0});
    assert_int_equal(count_budgets(), 1);
}

TEST(a_backlog_stops_at_the_limit_and_goes_on_when_the_zones_month_ends)
{
    const struct link_speed speeds[] = {{0},
                                        {.round_trip_ms = 600, .bytes_per_s = 2000},
                                        {.round_trip_ms = 50, .bytes_per_s = 10000000}};
    for (size_t i = 0; i < COUNT_OF(speeds); i++) {
        start(LIMIT_BYTES);
        broker.speed = speeds[i];
        /* Summer time ends between these two dates. */
        rig.config.upload.zone = "CET-1CEST,M3.5.0,M10.5.0/3";
        set_clock("2026-10-20T12:00:00Z");
        add(130, (struct message){0});
        run_for(5 * MINUTE_MS);
        assert_in_range(used_bytes(), LIMIT_BYTES, LIMIT_BYTES + 4 * BODY_BYTES);
        assert_contains(machine.last_report, "this month's 100K are spent");

        int64_t month_end_ms = time_of("2026-11-01T00:00:00+01:00");
        unsigned count = arrived_count;
        run_for(month_end_ms - 1 - machine.wall_ms);
        assert_int_equal(arrived_count, count);
        run_for(MINUTE_MS);
        assert_int_equal(arrived_count, 130);
        assert_false(is_spent());
    }
}

TEST(past_the_limit_alarms_commands_and_results_still_pass)
{
    const int64_t intervals_ms[] = {0, HOUR_MS};
    for (size_t i = 0; i < COUNT_OF(intervals_ms); i++) {
        start_with_backlog("2026-10-20T12:00:00Z");
        rig.config.upload.interval_ms = intervals_ms[i];
        uplink_reset(agent.uplink);
        run_for(MINUTE_MS);
        unsigned count = arrived_count;
        add(1, (struct message){.priority = PRIORITY_HIGH});
        run_for(MINUTE_MS);
        assert_int_equal(arrived_count, count + 1);

        add(1, (struct message){.target = TARGET_COMMANDS, .priority = PRIORITY_LOW});
        command_rig_order(KIND_PLAIN, 0);
        run_for(HOUR_MS);
        assert_int_equal(rig_total(COUNT_COMMANDS_DONE), 1);
        assert_int_equal(arrived_count, count + 3);
    }
}

TEST(past_the_limit_a_device_with_no_commands_closes_its_link)
{
    start(LIMIT_BYTES);
    rig.config.commands.handlers = NULL;
    rig.config.broker.heartbeat_ms = MINUTE_MS;
    set_clock("2026-10-20T12:00:00Z");
    add(130, (struct message){0});
    run_for(HOUR_MS);
    uint64_t size_bytes = used_bytes();
    run_for(DAY_MS);
    assert_int_equal(used_bytes(), size_bytes);
    assert_int_equal(uplink_status(agent.uplink).upload_in_ms, 10 * DAY_MS + 11 * HOUR_MS);

    unsigned count = arrived_count;
    broker.connect_count = 0;
    for (unsigned i = 0; i < 10; i++) {
        add(1, (struct message){.priority = PRIORITY_HIGH});
        run_for(MINUTE_MS);
    }
    assert_int_equal(broker.connect_count, 1);
    run_for(HOUR_MS);
    assert_false(broker.is_connected);
    add(1, (struct message){.target = TARGET_COMMANDS});
    run_for(MINUTE_MS);
    assert_int_equal(arrived_count, count + 11);

    run_for(11 * DAY_MS);
    assert_int_equal(arrived_count, 130 + 11);
    assert_true(broker.is_connected);
}

TEST(a_clock_that_jumps_to_and_fro_grants_one_budget_and_blocks_no_later_month)
{
    start_with_backlog("2026-10-20T12:00:00Z");
    const char *const dates[] = {"2036-02-07T06:00:00Z", "2026-10-20T13:00:00Z",
                                 "1970-01-01T00:01:00Z", "2036-02-07T07:00:00Z",
                                 "2041-05-05T00:00:00Z", "2026-10-20T14:00:00Z"};
    for (size_t i = 0; i < COUNT_OF(dates); i++) {
        set_clock(dates[i]);
        assert_int_equal(count_budgets(), 2);
    }
    for (size_t i = 0; i < 4; i++) {
        run_for(2 * MINUTE_MS);
        uplink_rig_cut_power();
        set_clock(dates[i % 2]);
        assert_int_equal(count_budgets(), 2);
    }
    run_for(11 * DAY_MS);
    assert_int_equal(count_budgets(), 2);
    run_for(DAY_MS);
    assert_int_equal(count_budgets(), 3);
    run_for(30 * DAY_MS);
    assert_int_equal(count_budgets(), 4);
}

TEST(a_board_that_was_off_gets_its_budget_once_it_knows_the_date)
{
    start_with_backlog("2026-12-31T12:00:00Z");
    uplink_rig_cut_power();
    assert_int_equal(count_budgets(), 1);
    set_clock("2027-01-01T06:00:00Z");
    assert_int_equal(count_budgets(), 2);
}

TEST(with_no_date_a_month_is_32_days_of_running_however_often_the_power_is_cut)
{
    start_with_backlog(NULL);
    for (unsigned day = 1; day <= 37; day++) {
        run_for(DAY_MS);
        uplink_rig_cut_power();
        if (day < 32)
            assert_int_equal(count_budgets(), 1);
    }
    assert_int_equal(count_budgets(), 2);
    /* To learn the date is no reason for another. */
    set_clock("2026-10-20T12:00:00Z");
    assert_int_equal(count_budgets(), 2);
}

TEST(lone_messages_seldom_write_the_ledger_and_a_power_cut_loses_little)
{
    start(0);
    for (unsigned run = 0; run < 20; run++) {
        uint64_t before_bytes = used_bytes();
        uint64_t generation = rig.counters.checkpoint.generation;
        unsigned count = run ? 10 + chance(50) : 1000;
        for (unsigned i = 0; i < count; i++) {
            add(1, (struct message){.body.size = 500});
            run_for(10 * SECOND_MS);
        }
        if (!run)
            assert_in_range(rig.counters.checkpoint.generation - generation, 1, count / 20);
        uint64_t after_bytes = used_bytes();
        uplink_rig_cut_power();
        uint64_t most_lost_bytes = run ? 4096 + (after_bytes - before_bytes) / 8 : 32 * 1024;
        assert_in_range(used_bytes(), after_bytes - most_lost_bytes, after_bytes);
    }
}

TEST(a_lone_batch_needs_no_marks_and_a_long_heartbeat_is_sent_once_in_its_interval)
{
    const uint64_t heartbeat_bytes = 8;
    start(0);
    rig.config.broker.heartbeat_ms = 20 * MINUTE_MS;
    run_for(SECOND_MS);
    broker_cut_connection();
    broker.speed = (struct link_speed){.round_trip_ms = 600, .bytes_per_s = 2000};
    run_for(MINUTE_MS);
    add(1, (struct message){.body.size = 9000});
    run_for(MINUTE_MS);
    assert_int_equal(arrived_count, 1);
    assert_false(broker.channels[GAUGE_CHANNEL].is_open);

    uint64_t written_bytes = broker.written_bytes;
    run_for(2 * HOUR_MS);
    assert_int_equal(broker.written_bytes - written_bytes, 6 * heartbeat_bytes);
}

static void start_refused(int64_t interval_ms, enum node_state second_node)
{
    start(0);
    rig.config.upload.interval_ms = interval_ms;
    broker.nodes[0] = NODE_REFUSING;
    broker.nodes[1] = second_node;
    add(1, (struct message){0});
}

static unsigned count_refusals_in(int64_t duration_ms)
{
    broker.refused_login_count = broker.connect_count = 0;
    run_for(duration_ms);
    return broker.refused_login_count;
}

/* A pause is between half and all of its ceiling, which doubles from 1 s. */
TEST(a_wrong_password_is_tried_with_pauses_that_grow_to_the_upload_interval)
{
    start_refused(6 * HOUR_MS, NODE_REFUSING);
    assert_in_range(count_refusals_in(4 * SECOND_MS), 3 * BROKER_NODES, 4 * BROKER_NODES);
    assert_in_range(count_refusals_in(12 * HOUR_MS), 12 * BROKER_NODES, 17 * BROKER_NODES);
    assert_in_range(count_refusals_in(DAY_MS), 4 * BROKER_NODES, 8 * BROKER_NODES);
    assert_in_range(uplink_status(agent.uplink).login_in_ms, 0, 6 * HOUR_MS);
    broker.nodes[1] = NODE_UP;
    run_for(6 * HOUR_MS + MINUTE_MS);
    assert_int_equal(arrived_count, 1);

    broker.nodes[1] = NODE_REFUSING;
    uplink_rig_run_for(uplink_status(agent.uplink).upload_in_ms - 1);
    assert_in_range(count_refusals_in(4 * SECOND_MS), 3 * BROKER_NODES, 4 * BROKER_NODES);
}

TEST(a_url_that_is_down_keeps_its_short_pauses_beside_one_that_refuses)
{
    start_refused(0, NODE_DOWN);
    run_for(HOUR_MS);
    assert_in_range(count_refusals_in(3 * HOUR_MS), 11, 24);
    assert_in_range(broker.connect_count - broker.refused_login_count, 180, 360);
    broker.nodes[1] = NODE_UP;
    run_for(MINUTE_MS);
    assert_int_equal(arrived_count, 1);
}

TEST(a_new_alarm_or_a_clock_that_is_set_is_worth_another_login)
{
    start_refused(10 * DAY_MS, NODE_REFUSING);
    run_for(DAY_MS);
    while (uplink_status(agent.uplink).login_in_ms < 6 * HOUR_MS)
        run_for(HOUR_MS);
    run_for(HOUR_MS);
    add(1, (struct message){.priority = PRIORITY_HIGH});
    assert_int_equal(count_refusals_in(SECOND_MS), BROKER_NODES);
    assert_int_equal(count_refusals_in(HOUR_MS), 0);

    unsigned count = 0;
    for (unsigned minute = 0; minute < 59; minute++) {
        add(1, (struct message){.priority = PRIORITY_HIGH});
        count += count_refusals_in(MINUTE_MS);
    }
    assert_int_equal(count, 4 * BROKER_NODES);

    broker.nodes[0] = NODE_UP;
    machine.wall_ms = time_of("2026-10-20T12:00:00Z");
    run_for(5 * SECOND_MS);
    assert_int_equal(arrived_count, 61);
}

static unsigned count_tries_in(int64_t duration_ms)
{
    broker.connect_count = 0;
    run_for(duration_ms);
    return broker.connect_count;
}

TEST(tries_that_fail_take_little_of_a_small_budget_and_an_alarm_waits_for_no_long_pause)
{
    /* A try of a silent node costs the 8 bytes of AMQP's greeting. */
    const int64_t limit_bytes = 64 * KIB;
    start(limit_bytes);
    broker.nodes[0] = broker.nodes[1] = NODE_SILENT;
    run_for(8 * DAY_MS);
    assert_in_range(used_bytes(), limit_bytes / 16, limit_bytes / 8);

    while (!count_tries_in(MINUTE_MS))
        continue;
    run_for(5 * MINUTE_MS);
    broker.nodes[0] = broker.nodes[1] = NODE_UP;
    assert_int_equal(count_tries_in(MINUTE_MS), 0);
    add(1, (struct message){.priority = PRIORITY_HIGH});
    run_for(5 * SECOND_MS);
    assert_int_equal(arrived_count, 1);

    /* These tries cost nothing. */
    broker.nodes[0] = broker.nodes[1] = NODE_DOWN;
    broker_cut_connection();
    run_for(HOUR_MS);
    assert_in_range(count_tries_in(HOUR_MS), 60 * BROKER_NODES, 120 * BROKER_NODES);
}

TEST(past_the_limit_a_link_that_keeps_dropping_is_seldom_opened_again)
{
    start(KIB);
    broker.connection_lasts_ms = 20 * SECOND_MS;
    run_for(3 * HOUR_MS);
    assert_true(is_spent());
    assert_in_range(count_tries_in(DAY_MS), 23, 48);
}

TEST(an_upload_takes_the_readings_that_wait_for_their_batch)
{
    start(0);
    rig.config.commands.handlers = NULL;
    rig.config.upload.interval_ms = HOUR_MS;
    run_for(MINUTE_MS);
    for (unsigned upload = 1; upload <= 3; upload++) {
        const struct message reading = {.batch_ms = DAY_MS, .body.size = 10};
        add(20, reading);
        run_for(30 * MINUTE_MS);
        add(1, (struct message){.priority = PRIORITY_HIGH});
        run_for(MINUTE_MS);
        assert_int_equal(spool_stats(rig.spool).pending_count, 20);
        run_for(29 * MINUTE_MS);
        assert_int_equal(spool_stats(rig.spool).pending_count, 0);
        assert_int_equal(arrived_count, 2 * upload);
        assert_false(broker.is_connected);
    }
}

SUITE(test_byte_budget)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_backlog_stops_at_the_limit_and_goes_on_when_the_zones_month_ends),
        cmocka_unit_test(past_the_limit_alarms_commands_and_results_still_pass),
        cmocka_unit_test(past_the_limit_a_device_with_no_commands_closes_its_link),
        cmocka_unit_test(a_clock_that_jumps_to_and_fro_grants_one_budget_and_blocks_no_later_month),
        cmocka_unit_test(a_board_that_was_off_gets_its_budget_once_it_knows_the_date),
        cmocka_unit_test(with_no_date_a_month_is_32_days_of_running_however_often_the_power_is_cut),
        cmocka_unit_test(lone_messages_seldom_write_the_ledger_and_a_power_cut_loses_little),
        cmocka_unit_test(
            a_lone_batch_needs_no_marks_and_a_long_heartbeat_is_sent_once_in_its_interval),
        cmocka_unit_test(a_wrong_password_is_tried_with_pauses_that_grow_to_the_upload_interval),
        cmocka_unit_test(a_url_that_is_down_keeps_its_short_pauses_beside_one_that_refuses),
        cmocka_unit_test(a_new_alarm_or_a_clock_that_is_set_is_worth_another_login),
        cmocka_unit_test(
            tries_that_fail_take_little_of_a_small_budget_and_an_alarm_waits_for_no_long_pause),
        cmocka_unit_test(past_the_limit_a_link_that_keeps_dropping_is_seldom_opened_again),
        cmocka_unit_test(an_upload_takes_the_readings_that_wait_for_their_batch),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
