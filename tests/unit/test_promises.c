/* Seeded runs in which the broker, the link and the power fail in any order. Each checks the six
 * promises of docs/promises.md. The rigs check most of them as things happen. */
#include "base/units.h"
#include "support/fake_machine.h"
#include "support/sim_disk.h"
#include "support/testing.h"
#include "support/uplink_rig.h"

#include <inttypes.h>

enum {
    EVENTS_IN_A_RUN = 120,
};

static void send_messages(void)
{
    uplink_rig_send(1 + chance(16));
}

static void send_command(void)
{
    enum kind kind = chance(KIND_COUNT);
    command_rig_order(kind, kind == KIND_HELD ? 1 + chance(100000) : 0);
}

static void cancel_command(void)
{
    if (commands.order_count)
        command_rig_cancel(chance(commands.order_count));
}

static void close_a_channel(void)
{
    broker_close_channel(1 + chance(CONSUMER_CHANNEL), 406, "PRECONDITION_FAILED");
}

static void change_alarm(void)
{
    broker_set_alarm(chance(3) == 0);
}

static void change_a_node(void)
{
    static const enum node_state states[] = {NODE_UP,   NODE_UP,     NODE_UP,
                                             NODE_DOWN, NODE_SILENT, NODE_ISOLATED};
    unsigned node = chance(BROKER_NODES);
    broker.nodes[node] = states[chance(COUNT_OF(states))];
    if (broker.nodes[node] == NODE_DOWN && broker.node == node)
        broker_cut_connection();
}

/* The promise holds if the ladder changes between two connections. */
static void delete_part_of_the_ladder(void)
{
    static const char *const names[] = {"telemetry.delay.in", "telemetry.delay.wait-7000000",
                                        "telemetry.delay.wait-4000", "commands.delay.wait-100000",
                                        "commands.pump-7"};
    broker_cut_connection();
    broker_delete(names[chance(COUNT_OF(names))]);
}

static void change_the_pace(void)
{
    broker.idle_percent = chance(2) ? chance(20) : 0;
    broker.holds_confirms = chance(5) == 0;
    agent.refusal_percent = chance(2) ? chance(20) : 0;
    broker.forbidden_keys = chance(4) ? NULL : "1";
}

static void cut_power_soon(void)
{
    disk.cut_at_step = disk.steps + 1 + chance(30);
}

static void do_anything(void)
{
    static const struct {
        void (*happen)(void);
        unsigned weight;
    } events[] = {
        {.happen = send_messages, .weight = 34},
        {.happen = send_command, .weight = 20},
        {.happen = cancel_command, .weight = 4},
        {.happen = change_the_pace, .weight = 10},
        {.happen = close_a_channel, .weight = 7},
        {.happen = change_alarm, .weight = 6},
        {.happen = change_a_node, .weight = 5},
        {.happen = broker_cancel_consumer, .weight = 4},
        {.happen = broker_close_connection, .weight = 2},
        {.happen = broker_cut_connection, .weight = 3},
        {.happen = delete_part_of_the_ladder, .weight = 2},
        {.happen = cut_power_soon, .weight = 3},
    };
    unsigned choice = chance(100);
    size_t i = 0;
    for (; choice >= events[i].weight; i++)
        choice -= events[i].weight;
    events[i].happen();

    /* Several events often fall between two turns of the agent. */
    static const int64_t longest_pauses_ms[] = {0, 0, 30, 30, 2 * SECOND_MS, 20 * SECOND_MS};
    int64_t longest_ms = longest_pauses_ms[chance(COUNT_OF(longest_pauses_ms))];
    if (longest_ms)
        uplink_rig_run_for(chance((uint64_t)longest_ms));
    if (disk.is_off)
        uplink_rig_cut_power();
}

static void end_all_faults(void)
{
    disk.cut_at_step = 0;
    broker.idle_percent = agent.refusal_percent = 0;
    broker.holds_confirms = false;
    broker.forbidden_keys = NULL;
    broker.nodes[0] = broker.nodes[1] = NODE_UP;
    broker_set_alarm(false);
}

static void run(uint64_t seed)
{
    uplink_rig_reset(seed);
    if (seed % 4 == 0)
        broker.speed = (struct link_speed){.round_trip_ms = 600, .bytes_per_s = 8000};
    for (unsigned i = 0; i < EVENTS_IN_A_RUN && !rig.violation; i++)
        do_anything();
    end_all_faults();
    /* The longest pause is that between two rounds of retries, which is 10 minutes. */
    uplink_rig_run_for(15 * MINUTE_MS);

    rig_require(!spool_stats(rig.spool).pending_count, "the agent does not recover by itself");
    rig_require(!rig_count_lost(), "a message that was accepted is lost");
    rig_require(!command_rig_count_unanswered(), "a command has no result");
    rig_require(disk.peak_bytes <= UPLINK_RIG_SPOOL_BYTES + UPLINK_RIG_INBOX_BYTES,
                "the state folder has grown past its caps");
}

TEST(no_order_of_faults_breaks_a_promise)
{
    for (uint64_t seed = 1; seed <= rounds(100); seed++) {
        run(seed);
        if (rig.violation)
            fail_msg("seed %" PRIu64 ": %s", seed, rig.violation);
    }
}

TEST(a_backlog_larger_than_the_window_and_the_spool_stays_within_both)
{
    uplink_rig_reset(1);
    rig.is_uniform = true;
    broker.holds_confirms = true;
    while (uplink_rig_send(16) == 16)
        uplink_rig_run_for(1);
    assert_int_equal(rig.error.kind, ERROR_SPOOL_FULL);
    assert_int_equal(broker.publish_count, 512);
    assert_in_range(disk.peak_bytes, 200 * KIB, UPLINK_RIG_SPOOL_BYTES);

    broker.holds_confirms = false;
    uplink_rig_run_for(MINUTE_MS);
    assert_int_equal(rig_count_lost(), 0);
    assert_null(rig.violation);
}

SUITE(test_promises)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_order_of_faults_breaks_a_promise),
        cmocka_unit_test(a_backlog_larger_than_the_window_and_the_spool_stays_within_both),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
