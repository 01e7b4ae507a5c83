/* Cuts the power at every step of many seeded runs. TARRY_POWER_CUTS sets how many cuts. */
#include "config/units.h"
#include "support/fake_machine.h"
#include "support/rig.h"
#include "support/sim_disk.h"
#include "support/testing.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    ACTIONS_IN_A_RUN = 40,
    DEFAULT_CUTS = 30000,
};

static void work(unsigned actions)
{
    while (actions-- && !disk.is_off)
        rig_do_anything();
}

/* Returns how many cuts there were: 0 if the run ends before `step`. */
static unsigned run_with_cut(uint64_t seed, uint64_t step, const char *ignored_syncs)
{
    rig_reset(seed, 64 * KIB);
    disk.ignores_syncs_of = ignored_syncs;
    disk.cut_at_step = step;
    work(ACTIONS_IN_A_RUN);
    machine.random_state += step << 32;

    unsigned cuts = 0;
    while (disk.is_off) {
        /* Half of the recoveries are cut too, and so may the one after that be. */
        disk.cut_at_step = chance(2) ? disk.steps + 1 + chance(chance(2) ? 4 : 30) : 0;
        /* Or only the agent dies, and the next one finds what was not synced in the cache. */
        if (chance(5) == 0) {
            disk.is_off = false;
            rig_restart();
            work(chance(4));
            disk.is_off = true;
        }
        rig_reboot();
        cuts++;
        work(8);
    }
    disk.cut_at_step = 0;
    if (rig_drain() && !rig.violation)
        rig.violation = "an accepted message is lost";
    return cuts;
}

/* Stops at the first violation. */
static uint64_t cut_everywhere(uint64_t wanted_cuts, const char *ignored_syncs)
{
    uint64_t cuts = 0;
    for (uint64_t seed = 1; cuts < wanted_cuts; seed++) {
        for (uint64_t step = 1, more = 1; more; step++) {
            cuts += more = run_with_cut(seed, step, ignored_syncs);
            if (rig.violation) {
                print_message("seed %" PRIu64 ", step %" PRIu64 ": %s\n", seed, step,
                              rig.violation);
                return cuts;
            }
        }
    }
    return cuts;
}

TEST(no_cut_loses_invents_or_renumbers_a_message)
{
    int64_t wanted = DEFAULT_CUTS;
    const char *setting = getenv("TARRY_POWER_CUTS");
    assert_true(!setting || span_to_number(span_of(setting), &wanted));
    print_message("%" PRIu64 " cuts\n", cut_everywhere((uint64_t)wanted, NULL));
    assert_null(rig.violation);
}

TEST(the_test_fails_without_any_one_kind_of_sync)
{
    const char *const names[] = {".log", "cursor", "telemetry-", "spool", ".tmp", "drop"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        print_message("with no sync of %s: ", names[i]);
        cut_everywhere(DEFAULT_CUTS, names[i]);
        assert_non_null(rig.violation);
    }
}

TEST(a_failure_of_any_step_and_then_a_cut_lose_nothing)
{
    for (uint64_t seed = 1; seed <= 30; seed++) {
        for (uint64_t step = 1, steps = 1; step <= steps; step++) {
            rig_reset(seed, 64 * KIB);
            disk.fail_at_step = step;
            work(ACTIONS_IN_A_RUN);
            steps = disk.steps;
            disk.fail_at_step = 0;
            assert_int_equal(rig_send(1), 1);
            rig_reboot();
            if (rig_drain() || rig.violation)
                fail_msg("seed %" PRIu64 ", step %" PRIu64 ": %s", seed, step,
                         rig.violation ? rig.violation : "an accepted message is lost");
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_cut_loses_invents_or_renumbers_a_message),
        cmocka_unit_test(the_test_fails_without_any_one_kind_of_sync),
        cmocka_unit_test(a_failure_of_any_step_and_then_a_cut_lose_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
