/* The channels, the publisher and the consumer against the scripted broker, one event at a time. */
#include "base/units.h"
#include "support/fake_machine.h"
#include "support/sim_disk.h"
#include "support/testing.h"
#include "support/uplink_rig.h"

/* Connects an agent whose messages all go to one lane, with no delay. */
static void start(void)
{
    uplink_rig_reset(1);
    rig.is_uniform = true;
    uplink_rig_run_for(SECOND_MS);
    assert_true(uplink_status(agent.uplink).is_connected);
    /* That is how the agent has found out that the broker was empty. */
    broker.close_count = 0;
}

static void send_and_run(unsigned count)
{
    assert_int_equal(uplink_rig_send(count), count);
    uplink_rig_run_for(1);
}

static uint64_t pending(void)
{
    return spool_stats(rig.spool).pending_count;
}

static void answer(uint64_t tag, bool multiple)
{
    broker_answer(TELEMETRY_CHANNEL, tag, multiple);
    uplink_rig_run_for(1);
}

static void assert_all_arrives(void)
{
    uplink_rig_run_for(15 * MINUTE_MS);
    assert_null(rig.violation);
    assert_int_equal(pending(), 0);
    assert_int_equal(rig_count_lost(), 0);
    assert_int_equal(command_rig_count_unanswered(), 0);
}

static const char *last_error(void)
{
    const struct error *error = uplink_status(agent.uplink).last_error;
    return error ? error->text : "";
}

TEST(a_message_leaves_the_spool_once_it_and_all_before_it_are_confirmed)
{
    start();
    broker.holds_confirms = true;
    send_and_run(5);
    assert_int_equal(broker.publish_count, 5);
    answer(3, false);
    answer(5, false);
    assert_int_equal(pending(), 5);
    answer(1, false);
    assert_int_equal(pending(), 4);
    answer(4, true);
    assert_int_equal(pending(), 0);
    assert_int_equal(rig_total(COUNT_CONFIRMED), 5);
    assert_null(rig.violation);
}

TEST(a_refused_message_is_kept_and_holds_up_no_other)
{
    const enum verdict refusals[] = {VERDICT_NACK, VERDICT_RETURN, VERDICT_CLOSE};
    for (size_t i = 0; i < COUNT_OF(refusals); i++) {
        start();
        agent.verdicts[2] = refusals[i];
        send_and_run(8);
        uplink_rig_run_for(MINUTE_MS);
        assert_int_equal(pending(), 1);
        assert_int_equal(spool_stats(rig.spool).retry_count, 1);
        assert_int_equal(rig_count_lost(), 1);
        /* Pauses that double from 0.5 s at the least leave time for these in a minute. */
        assert_in_range(rig.fates[2].publishes, 4, 10);

        agent.verdicts[2] = VERDICT_CONFIRM;
        assert_all_arrives();
        assert_int_equal(broker.connect_count, 1);
    }
}

TEST(what_is_unconfirmed_when_the_connection_ends_goes_to_the_next_node)
{
    start();
    broker.holds_confirms = true;
    send_and_run(4);
    answer(1, false);
    broker_close_connection();
    uplink_rig_run_for(1);
    assert_contains(last_error(),
                    "lost the connection to first:0: the broker says: CONNECTION_FORCED");

    broker.holds_confirms = false;
    assert_all_arrives();
    assert_int_equal(broker.node, 1);
    assert_int_equal(rig.fates[0].publishes, 1);
    assert_int_equal(rig.fates[1].publishes, 2);
}

TEST(a_node_that_fails_in_any_way_is_left_for_the_next_in_time)
{
    const struct {
        enum node_state state;
        int64_t after_ms;
    } cases[] = {
        {.state = NODE_DOWN, .after_ms = 0},
        {.state = NODE_SILENT, .after_ms = 30 * SECOND_MS},
        /* 20 s and five heartbeats. */
        {.state = NODE_ISOLATED, .after_ms = 70 * SECOND_MS},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uplink_rig_reset(1);
        broker.nodes[0] = cases[i].state;
        uplink_rig_send(1);
        if (cases[i].after_ms) {
            uplink_rig_run_for(cases[i].after_ms - 1);
            assert_int_equal(broker.node, 0);
        }
        /* It notices at the next heartbeat, and then pauses for up to a second. */
        uplink_rig_run_for(cases[i].state == NODE_ISOLATED ? 7 * SECOND_MS : 2);
        assert_int_equal(broker.node, 1);
        assert_int_equal(pending(), 0);
    }
}

TEST(a_connection_that_falls_silent_ends_after_two_heartbeats)
{
    start();
    broker.nodes[0] = NODE_SILENT;
    uplink_rig_run_for(18 * SECOND_MS);
    assert_true(uplink_status(agent.uplink).is_connected);
    uplink_rig_run_for(2 * SECOND_MS);
    assert_contains(last_error(), "nothing has come for two heartbeats of 10s");
}

TEST(an_alarm_stops_publishing_and_keeps_the_connection)
{
    start();
    send_and_run(1);
    broker_set_alarm(true);
    /* These are on their way before the agent hears of the alarm. */
    rig_send(2);
    uplink_write(agent.uplink);
    uplink_rig_run_for(1);
    size_t unread_bytes = broker.from_agent.size;
    send_and_run(5);
    uplink_rig_run_for(HOUR_MS);
    assert_string_equal(uplink_status(agent.uplink).blocked, "low on memory");
    /* It has sent only a heartbeat of 8 bytes every 5 s. */
    assert_int_equal(broker.from_agent.size - unread_bytes, 720 * 8);
    assert_int_equal(pending(), 7);

    broker_set_alarm(false);
    assert_all_arrives();
    assert_int_equal(broker.connect_count, 1);
    assert_int_equal(broker.publish_count, 8);
}

static void accept_message(struct message message)
{
    message.id = span_of("by-hand");
    message.accepted = timekeeper_now(&rig.timekeeper);
    spool_begin(rig.spool);
    assert_true(spool_accept(rig.spool, &message, &rig.error));
    assert_true(spool_commit(rig.spool, &rig.error));
}

TEST(a_message_expires_while_the_broker_is_connected_and_takes_nothing)
{
    start();
    broker_set_alarm(true);
    uplink_rig_run_for(1);
    accept_message((struct message){.expire_ms = 2 * SECOND_MS});
    uplink_rig_run_for(2 * SECOND_MS);
    assert_int_equal(pending(), 1);
    uplink_rig_run_for(2 * SECOND_MS);
    assert_int_equal(pending(), 0);
    assert_int_equal(rig_total(COUNT_EXPIRED), 1);
}

static void keep_anything(const struct publication *publication)
{
    (void)publication;
}

TEST(a_message_that_is_confirmed_after_its_expiry_counts_as_confirmed)
{
    start();
    broker.keep = keep_anything;
    broker.holds_confirms = true;
    accept_message((struct message){.expire_ms = SECOND_MS});
    uplink_rig_run_for(10 * SECOND_MS);
    answer(1, false);
    assert_int_equal(rig_total(COUNT_CONFIRMED), 1);
    assert_int_equal(rig_total(COUNT_EXPIRED), 0);
    assert_null(rig.violation);
}

static uint64_t accept_readings(unsigned count)
{
    uint64_t accepted_count = 0;
    spool_begin(rig.spool);
    for (unsigned i = 0; i < count; i++) {
        struct message reading = {.id = span_of("reading"),
                                  .expire_ms = 2 * SECOND_MS,
                                  .accepted = timekeeper_now(&rig.timekeeper)};
        accepted_count += spool_accept(rig.spool, &reading, &rig.error);
    }
    assert_true(spool_commit(rig.spool, &rig.error));
    return accepted_count;
}

TEST(readings_expire_in_an_alarm_as_they_do_with_the_link_down)
{
    start();
    rig.config.spool.max_size_bytes = 64 * KIB;
    spool_configure(rig.spool, &rig.config.spool);
    broker_set_alarm(true);
    /* These are on their way before the agent hears of the alarm. */
    assert_int_equal(accept_readings(5), 5);
    uplink_write(agent.uplink);
    assert_true(uplink_awaits_confirms(agent.uplink));
    for (int second = 0; second < 60; second++) {
        assert_int_equal(accept_readings(100), 100);
        uplink_rig_run_for(SECOND_MS);
    }
    uplink_rig_run_for(5 * SECOND_MS);
    assert_int_equal(pending(), 0);
    assert_int_equal(rig_total(COUNT_EXPIRED), 6005);

    broker.keep = keep_anything;
    broker_set_alarm(false);
    assert_all_arrives();
    assert_int_equal(rig_total(COUNT_EXPIRED) + rig_total(COUNT_CONFIRMED), 6005);
}

TEST(a_message_that_expires_in_flight_frees_its_room_and_is_counted_once)
{
    start();
    broker.keep = keep_anything;
    broker.holds_confirms = true;
    assert_int_equal(accept_readings(3), 3);
    uplink_rig_run_for(5 * SECOND_MS);
    assert_int_equal(pending(), 0);

    broker.channels[TELEMETRY_CHANNEL].unconfirmed[1].verdict = VERDICT_NACK;
    answer(1, false);
    answer(2, false);
    broker_cut_connection();
    assert_all_arrives();
    assert_int_equal(broker.publish_count, 3);
    assert_int_equal(rig_total(COUNT_CONFIRMED), 1);
    assert_int_equal(rig_total(COUNT_EXPIRED), 2);
}

TEST(with_the_link_down_only_the_refused_messages_of_a_skipped_range_count_as_expired)
{
    start();
    broker.keep = keep_anything;
    broker.holds_confirms = true;
    assert_int_equal(accept_readings(6), 6);
    send_and_run(4);
    disk.is_read_only = true;
    struct publication *unconfirmed = broker.channels[TELEMETRY_CHANNEL].unconfirmed;
    unconfirmed[0].verdict = unconfirmed[3].verdict = VERDICT_NACK;
    for (uint64_t tag = 1; tag <= 10; tag++)
        answer(tag, false);
    broker.nodes[0] = broker.nodes[1] = NODE_DOWN;
    broker_cut_connection();
    uplink_rig_run_for(10 * SECOND_MS);
    assert_int_equal(pending(), 0);

    disk.is_read_only = false;
    broker.holds_confirms = false;
    broker.nodes[0] = broker.nodes[1] = NODE_UP;
    uplink_rig_run_for(15 * MINUTE_MS);
    assert_int_equal(broker.publish_count, 10);
    assert_int_equal(rig_total(COUNT_CONFIRMED), 8);
    assert_int_equal(rig_total(COUNT_EXPIRED), 2);
}

TEST(a_refused_message_that_expires_where_it_has_to_stay_strands_no_other)
{
    start();
    broker.keep = keep_anything;
    broker.holds_confirms = true;
    accept_message((struct message){.expire_ms = 5 * SECOND_MS});
    send_and_run(8);
    /* On a disk that takes nothing, the refused one can neither move nor have its lane cut. */
    disk.is_read_only = true;
    broker.channels[TELEMETRY_CHANNEL].unconfirmed[0].verdict = VERDICT_NACK;
    answer(1, false);
    answer(9, true);
    uplink_rig_run_for(10 * SECOND_MS);

    disk.is_read_only = false;
    broker.holds_confirms = false;
    uplink_rig_run_for(15 * MINUTE_MS);
    assert_int_equal(pending(), 0);
    assert_int_equal(rig_total(COUNT_EXPIRED), 1);
    assert_int_equal(broker.publish_count, 9);
}

TEST(a_message_in_flight_cannot_be_cancelled_until_its_connection_ends)
{
    start();
    broker.holds_confirms = true;
    send_and_run(1);
    assert_false(rig_cancel(0));
    broker.nodes[0] = broker.nodes[1] = NODE_DOWN;
    broker_cut_connection();
    uplink_rig_run_for(1);
    assert_true(rig_cancel(0));
    assert_int_equal(pending(), 0);
}

TEST(a_wait_queue_that_was_deleted_is_declared_before_a_message_needs_it)
{
    start();
    rig.is_uniform = false;
    broker_cut_connection();
    broker_delete("telemetry.delay.wait-7000000");
    uplink_rig_run_for(5 * SECOND_MS);
    for (int i = 0; i < 3; i++)
        send_and_run(16);
    assert_all_arrives();
    assert_int_equal(broker.close_count, 1);
}

TEST(with_scheme_queues_a_confirm_counts_only_if_its_wait_queue_is_still_there)
{
    uplink_rig_reset(1);
    rig.config.destinations[TARGET_TELEMETRY].scheme = SCHEME_QUEUES;
    broker.keep = keep_anything;
    broker.holds_confirms = true;
    accept_message((struct message){.key = span_of("k"), .delay_ms = 5 * SECOND_MS});
    uplink_rig_run_for(100);
    assert_int_equal(broker.publish_count, 1);

    /* The queue lasts for 6.5 s, so a confirm after 2 s does not prove it. */
    uplink_rig_run_for(2 * SECOND_MS);
    broker_delete("telemetry.delay-waiting-queue-k-5000");
    answer(1, false);
    assert_int_equal(pending(), 1);
    broker.holds_confirms = false;
    assert_all_arrives();
    assert_int_equal(broker.publish_count, 2);
}

TEST(a_command_is_acknowledged_only_once_it_is_durable)
{
    start();
    disk.is_read_only = true;
    command_rig_order(KIND_HELD, MINUTE_MS);
    uplink_rig_run_for(10 * SECOND_MS);
    assert_true(commands.queue[0].was_delivered);
    assert_false(commands.queue[0].is_acknowledged);

    disk.is_read_only = false;
    for (int i = 0; i < 60000 && !commands.queue[0].is_acknowledged; i++)
        uplink_rig_run_for(1);
    assert_true(commands.queue[0].is_acknowledged);
    uplink_rig_cut_power();
    assert_all_arrives();
    assert_string_equal(command_rig_status(0), "done");
}

TEST(a_power_cut_at_any_step_of_taking_a_command_does_not_lose_it)
{
    for (uint64_t step = 1; step <= 20; step++) {
        start();
        disk.cut_at_step = disk.steps + step;
        command_rig_order(KIND_HELD, MINUTE_MS);
        uplink_rig_run_for(SECOND_MS);
        assert_true(disk.is_off);
        uplink_rig_cut_power();
        assert_all_arrives();
    }
}

TEST(a_login_that_may_check_nothing_still_publishes_and_takes_commands)
{
    start();
    rig.config.broker.declare = false;
    broker.refuses_checks = true;
    uplink_reset(agent.uplink);
    uplink_rig_run_for(1);
    /* Each of the two channels gives up one scope of checks with each refusal. */
    assert_int_equal(broker.close_count, 6);
    assert_null(uplink_status(agent.uplink).last_error);

    send_and_run(1);
    command_rig_order(KIND_PLAIN, 0);
    assert_all_arrives();
}

TEST(an_exchange_that_has_other_settings_is_used_as_it_is)
{
    start();
    broker.has_other_settings = "telemetry";
    uplink_reset(agent.uplink);
    uplink_rig_run_for(1);
    assert_contains(machine.last_report, "the exchange telemetry exists with other settings");

    send_and_run(1);
    assert_all_arrives();
    assert_int_equal(broker.close_count, 1);
}

TEST(a_cancel_in_the_backlog_overtakes_its_command)
{
    uplink_rig_reset(1);
    for (int i = 0; i < 100; i++)
        command_rig_order(KIND_PLAIN, 0);
    command_rig_cancel(0);
    assert_all_arrives();
    assert_string_equal(command_rig_status(0), "cancelled");
    assert_int_equal(commands.orders[0].starts, 0);
}

TEST(a_full_inbox_leaves_commands_with_the_broker_and_asks_for_them_again)
{
    start();
    commands.body_bytes = 4000;
    for (int i = 0; i < 60; i++)
        command_rig_order(KIND_HELD, MINUTE_MS);
    command_rig_cancel(59);
    uplink_rig_run_for(30 * SECOND_MS);
    assert_true(command_service_is_full(&commands.service));
    assert_false(commands.queue[58].is_acknowledged);
    assert_true(commands.queue[60].is_acknowledged);

    assert_all_arrives();
    assert_int_equal(commands.orders[58].starts, 1);
    assert_int_equal(commands.orders[59].starts, 0);
}

/* RabbitMQ would put what it was just delivering ahead of the commands that the agent has left. */
TEST(the_consumer_gives_commands_back_without_unsubscribing_first)
{
    start();
    commands.body_bytes = 14 * KIB;
    for (int i = 0; i < 3; i++) {
        command_rig_order(KIND_HELD, DAY_MS);
        uplink_rig_run_for(SECOND_MS);
    }
    assert_true(commands.queue[2].was_delivered && !commands.queue[2].is_acknowledged);
    assert_int_equal(broker.unsubscribe_count, 0);
}

TEST(the_consumer_subscribes_again_when_both_sides_close_its_channel_at_once)
{
    /* The broker's close comes alone, or together with its answer to the agent's. */
    for (int reads_both_at_once = 0; reads_both_at_once < 2; reads_both_at_once++) {
        start();
        broker_cancel_consumer();
        uplink_read(agent.uplink);
        uplink_write(agent.uplink);
        broker_close_channel(CONSUMER_CHANNEL, 406, "PRECONDITION_FAILED - timed out");
        if (reads_both_at_once)
            broker_work();
        uplink_read(agent.uplink);
        uplink_write(agent.uplink);

        command_rig_order(KIND_PLAIN, 0);
        assert_all_arrives();
        assert_int_equal(broker.subscribe_count, 2);
        assert_int_equal(broker.connect_count, 1);
    }
}

TEST(a_method_that_the_build_leaves_out_fails_in_both_directions)
{
    start();
    wire_add_method(&broker.to_agent, TELEMETRY_CHANNEL, WIRE_TX_COMMIT_OK, "");
    uplink_rig_run_for(1);
    assert_contains(last_error(), "leaves out the AMQP method 90.21");

    struct output output = {0};
    struct error error;
    assert_false(
        output_add_method(&output, 1, AMQP_BASIC_REJECT_METHOD, &(amqp_basic_reject_t){0}, &error));
    assert_contains(error.text, "leaves out the AMQP method 60.90");
    assert_int_equal(output_size(&output), 0);
    output_clear(&output);
}

static int has_broken_a_promise(void **state)
{
    (void)state;
    if (rig.violation)
        print_error("%s\n", rig.violation);
    return rig.violation != NULL;
}

#define CASE(test) cmocka_unit_test_teardown(test, has_broken_a_promise)

SUITE(test_uplink)
{
    const struct CMUnitTest tests[] = {
        CASE(a_message_leaves_the_spool_once_it_and_all_before_it_are_confirmed),
        CASE(a_refused_message_is_kept_and_holds_up_no_other),
        CASE(what_is_unconfirmed_when_the_connection_ends_goes_to_the_next_node),
        CASE(a_node_that_fails_in_any_way_is_left_for_the_next_in_time),
        CASE(a_connection_that_falls_silent_ends_after_two_heartbeats),
        CASE(an_alarm_stops_publishing_and_keeps_the_connection),
        CASE(a_message_expires_while_the_broker_is_connected_and_takes_nothing),
        CASE(a_message_that_is_confirmed_after_its_expiry_counts_as_confirmed),
        CASE(readings_expire_in_an_alarm_as_they_do_with_the_link_down),
        CASE(a_message_that_expires_in_flight_frees_its_room_and_is_counted_once),
        CASE(with_the_link_down_only_the_refused_messages_of_a_skipped_range_count_as_expired),
        CASE(a_refused_message_that_expires_where_it_has_to_stay_strands_no_other),
        CASE(a_message_in_flight_cannot_be_cancelled_until_its_connection_ends),
        CASE(a_wait_queue_that_was_deleted_is_declared_before_a_message_needs_it),
        CASE(with_scheme_queues_a_confirm_counts_only_if_its_wait_queue_is_still_there),
        CASE(a_command_is_acknowledged_only_once_it_is_durable),
        CASE(a_power_cut_at_any_step_of_taking_a_command_does_not_lose_it),
        CASE(a_login_that_may_check_nothing_still_publishes_and_takes_commands),
        CASE(an_exchange_that_has_other_settings_is_used_as_it_is),
        CASE(a_cancel_in_the_backlog_overtakes_its_command),
        CASE(the_consumer_gives_commands_back_without_unsubscribing_first),
        CASE(a_full_inbox_leaves_commands_with_the_broker_and_asks_for_them_again),
        CASE(the_consumer_subscribes_again_when_both_sides_close_its_channel_at_once),
        CASE(a_method_that_the_build_leaves_out_fails_in_both_directions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
