#include "base/units.h"
#include "delay/ladder.h"
#include "delay/queues.h"
#include "delay/topology.h"
#include "support/fake_machine.h"
#include "support/testing.h"

static const struct destination destination = {"plant", "P", .park = true, .resolution_ms = 1,
                                               .max_delay_ms = MESSAGE_MAX_DELAY_MS};

static void add_wait(void *context, const struct declaration *declaration)
{
    int64_t wait_ms;
    if (declaration->kind == DECLARE_QUEUE &&
        span_to_number(span_after(span_of(declaration->name), strlen("P.wait-")), &wait_ms))
        *(int64_t *)context += wait_ms;
}

static int64_t any_delay_ms(void)
{
    return ((int64_t)chance(315360000) * 1000 + chance(1000)) >> chance(38);
}

TEST(the_waits_of_a_route_add_up_to_its_delay)
{
    for (int i = 0; i < 10000; i++) {
        int64_t delay_ms = i ? any_delay_ms() : MESSAGE_MAX_DELAY_MS;
        struct ladder_route route = ladder_route(delay_ms);
        struct ladder_checks checks = {0};
        int64_t total_ms = 0;
        /* The second time, the connection has checked them all. */
        ladder_check_route(&destination, &route, NULL, &checks,
                           (struct declarer){add_wait, &total_ms});
        ladder_check_route(&destination, &route, NULL, &checks,
                           (struct declarer){add_wait, &total_ms});
        assert_int_equal(total_ms, delay_ms);
    }
    assert_int_equal(ladder_route(-5).digit_count, 0);
}

struct waits {
    size_t count;
    int64_t durations_ms[10 * LADDER_LEVELS];
};

static void collect_wait(void *context, const struct declaration *declaration)
{
    struct waits *waits = context;
    add_wait(&waits->durations_ms[waits->count], declaration);
    waits->count += waits->durations_ms[waits->count] != 0;
}

static bool has_wait(const struct waits *waits, int64_t wait_ms)
{
    for (size_t i = 0; i < waits->count; i++)
        if (waits->durations_ms[i] == wait_ms)
            return true;
    return false;
}

static struct waits waits_of(const struct destination *small)
{
    struct waits waits = {0};
    ladder_declare(small, false, (struct declarer){collect_wait, &waits});
    return waits;
}

TEST(a_small_ladder_has_a_queue_for_each_digit_of_each_delay_that_it_takes)
{
    for (int i = 0; i < 300; i++) {
        static const int64_t units_ms[] = {1, 10, 50, 125, SECOND_MS, MINUTE_MS};
        struct destination small = destination;
        small.resolution_ms = units_ms[chance(COUNT_OF(units_ms))] * (1 + chance(12));
        small.max_delay_ms = small.resolution_ms + any_delay_ms() / 2;
        struct waits waits = waits_of(&small);
        for (int j = 0; j < 100; j++) {
            int64_t delay_ms = 1 + any_delay_ms() % destination_longest_delay_ms(&small);
            int64_t rounded_ms = destination_round_delay_ms(&small, delay_ms);
            assert_in_range(rounded_ms, delay_ms, delay_ms + small.resolution_ms - 1);
            assert_true(rounded_ms <= small.max_delay_ms);
            for (int64_t unit_ms = 1; unit_ms <= rounded_ms; unit_ms *= 10) {
                int64_t wait_ms = rounded_ms / unit_ms % 10 * unit_ms;
                assert_true(!wait_ms || has_wait(&waits, wait_ms));
            }
        }
    }
}

static size_t count_waits(int64_t resolution_ms, int64_t max_delay_ms)
{
    struct destination small = destination;
    small.resolution_ms = resolution_ms;
    small.max_delay_ms = max_delay_ms;
    return waits_of(&small).count;
}

TEST(ladders_have_the_sizes_that_the_manual_gives)
{
    assert_int_equal(count_waits(1, MESSAGE_MAX_DELAY_MS), 102);
    assert_int_equal(count_waits(SECOND_MS, DAY_MS), 44);
    assert_int_equal(count_waits(SECOND_MS, HOUR_MS), 30);
    assert_int_equal(count_waits(10 * SECOND_MS, HOUR_MS), 21);
    assert_int_equal(count_waits(SECOND_MS, MINUTE_MS), 15);
}

static int64_t wait_after(int64_t delay_ms, int64_t elapsed_ms)
{
    const struct message message = {.delay_ms = delay_ms, .accepted = {1, 100, 0}};
    return queues_wait_ms(&message, (struct instant){1, 100 + elapsed_ms, 0});
}

TEST(a_fresh_message_uses_the_queue_of_other_producers)
{
    assert_int_equal(wait_after(5000, 999), 5000);
    assert_int_equal(wait_after(5000, 2500), 3000);
    assert_int_equal(wait_after(5000, 6000), 0);
    assert_string_equal(queues_queue_name(&destination, span_of(""), 5000).text,
                        "P-waiting-queue--5000");
    assert_int_equal(queues_lifetime_ms(5000), 6500);
    assert_int_equal(queues_lifetime_ms(MESSAGE_MAX_DELAY_MS), MESSAGE_MAX_DELAY_MS);
}

TEST(a_rounded_wait_is_never_short_and_not_much_too_long)
{
    for (int i = 0; i < 100000; i++) {
        int64_t delay_ms = any_delay_ms();
        int64_t remaining_ms = 1 + delay_ms / 1000 * chance(1000);
        if (remaining_ms <= delay_ms)
            assert_in_range(wait_after(delay_ms, delay_ms - remaining_ms), remaining_ms,
                            remaining_ms + remaining_ms / 8 + 1001);
    }
}

TEST(a_day_of_backlog_needs_few_queues)
{
    int queue_count = 0;
    for (int64_t elapsed_ms = 0; elapsed_ms < DAY_MS; elapsed_ms += 100)
        queue_count += wait_after(DAY_MS, elapsed_ms) != wait_after(DAY_MS, elapsed_ms + 100);
    assert_in_range(queue_count, 100, 120);
}

static bool takes(const char *binding, const char *key)
{
    char *keys[] = {(char *)binding, NULL};
    return topology_takes_key(&(struct topology){&destination, "queue", .keys = keys},
                              span_of(key));
}

TEST(keys_match_as_on_a_topic_exchange)
{
    assert_true(takes("#", "") && takes("a.#", "a") && takes("a.#", "a.b.c"));
    assert_true(takes("*.b", "a.b") && takes("#.c.#.e", "c.c.d.e") && takes("a.*", "a."));
    assert_false(takes("*", "") || takes("a.*", "a") || takes("a.*", "a.b.c"));
    assert_false(takes("a", "ab") || takes("a.#.z", "a.b") || takes("a", "#"));
}

SUITE(test_delay)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_waits_of_a_route_add_up_to_its_delay),
        cmocka_unit_test(a_small_ladder_has_a_queue_for_each_digit_of_each_delay_that_it_takes),
        cmocka_unit_test(ladders_have_the_sizes_that_the_manual_gives),
        cmocka_unit_test(a_fresh_message_uses_the_queue_of_other_producers),
        cmocka_unit_test(a_rounded_wait_is_never_short_and_not_much_too_long),
        cmocka_unit_test(a_day_of_backlog_needs_few_queues),
        cmocka_unit_test(keys_match_as_on_a_topic_exchange),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
