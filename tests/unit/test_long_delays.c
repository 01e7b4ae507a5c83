/* Messages that wait in the spool until they are within max_delay, in simulated time. */
#include "base/units.h"
#include "support/fake_machine.h"
#include "support/rig.h"
#include "support/sim_disk.h"
#include "support/testing.h"

/* As the agent's loop does: it publishes only when the outbox has asked to be woken. */
static void run_for(int64_t duration_ms, unsigned refused_percent)
{
    int64_t end_ms = machine.uptime_ms + duration_ms;
    for (int turns = 0; machine.uptime_ms < end_ms; turns++) {
        assert_in_range(turns, 0, 10000);
        int64_t due_ms = outbox_due_ms(rig.outboxes[TARGET_TELEMETRY]);
        if (due_ms <= machine.uptime_ms)
            rig_publish(TARGET_TELEMETRY, OUTBOX_WINDOW, refused_percent);
        else
            rig_wait((due_ms < end_ms ? due_ms : end_ms) - machine.uptime_ms);
    }
}

static void send_with_delay(const char *id, int64_t delay_ms)
{
    struct message message = {
        .id = span_of(id), .delay_ms = delay_ms, .accepted = timekeeper_now(&rig.timekeeper)};
    spool_begin(rig.spool);
    assert_true(spool_accept(rig.spool, &message, &rig.error));
    assert_true(spool_commit(rig.spool, &rig.error));
}

static void assert_each_was_confirmed_once(void)
{
    for (unsigned number = 0; number < rig.sent_count; number++)
        assert_int_equal(rig.fates[number].confirms, 1);
    assert_null(rig.violation);
}

TEST(each_is_sent_once_and_before_it_is_due_in_whatever_order_they_came)
{
    rig_reset_with_max_delay(1, MIB);
    while (rig.sent_count < 2000)
        rig_send(16);
    run_for(20000, 0);
    assert_int_equal(spool_count(rig.spool, TARGET_TELEMETRY), 1);
    run_for(39000, 0);
    assert_each_was_confirmed_once();
}

TEST(a_distant_message_does_not_pin_the_room_of_those_behind_it)
{
    /* What passes in the first one's 59 s is several times the spool's size. */
    rig_reset_with_max_delay(2, 96 * KIB);
    for (int step = 0; step < 500; step++) {
        assert_int_equal(rig_send(3), 3);
        run_for(100, 0);
    }
    run_for(20000, 0);
    assert_each_was_confirmed_once();
}

TEST(a_full_spool_and_refusals_lose_none_and_it_drains)
{
    for (uint64_t seed = 0; seed < rounds(20); seed++) {
        rig_reset_with_max_delay(seed, 32 * KIB);
        for (int step = 0; step < 200; step++) {
            rig_send(1 + chance(8));
            run_for(1 + chance(300), 10);
        }
        assert_int_equal(rig_drain(), 0);
        assert_null(rig.violation);
        assert_in_range(disk.peak_bytes, 16 * KIB, 32 * KIB);
    }
}

TEST(a_refused_message_that_has_no_room_to_move_is_not_sent_in_a_tight_loop)
{
    rig_reset_with_max_delay(4, 32 * KIB);
    while (rig_send(1))
        continue;
    /* Nothing can move in a spool that is over its cap. */
    rig.config.spool.max_size_bytes = 16 * KIB;
    spool_configure(rig.spool, &rig.config.spool);
    rig.fates[1].is_unroutable = true;
    rig_wait(20000);
    run_for(1000, 0);
    rig_cancel(0);
    run_for(MINUTE_MS, 0);
    assert_in_range(rig.fates[1].publishes, 1, 15);
}

TEST(drop_oldest_does_not_count_what_was_sent_from_behind_a_long_delay)
{
    rig_reset_with_max_delay(5, 64 * KIB);
    rig.config.spool.when_full = WHEN_FULL_DROP_OLDEST;
    spool_configure(rig.spool, &rig.config.spool);
    while (rig.sent_count < 100)
        rig_send(10);
    rig_publish(TARGET_TELEMETRY, OUTBOX_WINDOW, 0);
    assert_in_range(rig_total(COUNT_CONFIRMED), 10, 32);
    while (rig.sent_count < 1000)
        rig_send(10);
    assert_int_equal(rig_total(COUNT_CONFIRMED) + rig_total(COUNT_OVERFLOW) +
                         spool_count(rig.spool, TARGET_TELEMETRY),
                     1000);
}

TEST(a_wait_of_days_writes_nothing_and_wakes_hourly)
{
    rig_reset_with_max_delay(3, MIB);
    send_with_delay("far", 30 * DAY_MS);
    run_for(MINUTE_MS, 0);
    uint64_t steps = disk.steps;
    run_for(29 * DAY_MS, 0);
    assert_int_equal(disk.steps, steps);
    assert_in_range(outbox_due_ms(rig.outboxes[TARGET_TELEMETRY]) - machine.uptime_ms, 1, HOUR_MS);
}

SUITE(test_long_delays)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_is_sent_once_and_before_it_is_due_in_whatever_order_they_came),
        cmocka_unit_test(a_distant_message_does_not_pin_the_room_of_those_behind_it),
        cmocka_unit_test(a_full_spool_and_refusals_lose_none_and_it_drains),
        cmocka_unit_test(a_refused_message_that_has_no_room_to_move_is_not_sent_in_a_tight_loop),
        cmocka_unit_test(drop_oldest_does_not_count_what_was_sent_from_behind_a_long_delay),
        cmocka_unit_test(a_wait_of_days_writes_nothing_and_wakes_hourly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
