/* Cuts the power at every step of many seeded runs, of the spool and of the inbox. */
#include "base/units.h"
#include "support/command_rig.h"
#include "support/fake_machine.h"
#include "support/rig.h"
#include "support/sim_disk.h"
#include "support/testing.h"

#include <inttypes.h>

struct subject {
    void (*reset)(uint64_t seed, int64_t max_size_bytes);
    void (*do_anything)(void);
    void (*restart)(void);
    void (*reboot)(void);
    unsigned (*drain)(void);
    unsigned actions_in_a_run;
    unsigned usual_cuts;
    const char *synced_names[7];
};

static const struct subject spool = {
    rig_reset,   rig_do_anything,
    rig_restart, rig_reboot,
    rig_drain,   40,
    15000,       {".log", "cursor", "telemetry-", "spool", ".tmp", "drop"}};
static const struct subject long_delays = {.reset = rig_reset_with_max_delay,
                                           .do_anything = rig_do_anything,
                                           .restart = rig_restart,
                                           .reboot = rig_reboot,
                                           .drain = rig_drain,
                                           .actions_in_a_run = 90,
                                           .usual_cuts = 4000};

static const struct subject batches = {.reset = rig_reset_with_batches,
                                       .do_anything = rig_do_anything,
                                       .restart = rig_restart,
                                       .reboot = rig_reboot,
                                       .drain = rig_drain,
                                       .actions_in_a_run = 50,
                                       .usual_cuts = 4000,
                                       .synced_names = {"batch-", "telemetry-normal-now"}};

static void reset_with_large_bodies(uint64_t seed, int64_t max_size_bytes)
{
    rig_reset(seed, 256 * max_size_bytes);
    rig.has_large_bodies = true;
}

static void send_or_drop_or_publish(void)
{
    uint32_t choice = chance(4);
    if (choice == 0)
        rig_drop(1 + chance(2));
    else if (choice == 1)
        rig_publish(TARGET_TELEMETRY, 2, 0);
    else
        rig_send(1);
}

/* A torn record is read once as a record, and once more in the search for what follows it. */
static void reboot_within_bound(void)
{
    rig_stop();
    sim_lose_power();
    machine_reboot();
    disk.read_bytes = 0;
    rig_start();
    rig_require(disk.read_bytes <= 3 * sim_used_bytes() + 8 * KIB, "recovery reads too much");
}

static const struct subject large_bodies = {.reset = reset_with_large_bodies,
                                            .do_anything = send_or_drop_or_publish,
                                            .restart = rig_restart,
                                            .reboot = reboot_within_bound,
                                            .drain = rig_drain,
                                            .actions_in_a_run = 8,
                                            .usual_cuts = 300};
/* Only the inbox's folder is made in the root. */
static const struct subject inbox = {command_rig_reset,
                                     command_rig_do_anything,
                                     command_rig_restart,
                                     command_rig_reboot,
                                     command_rig_drain,
                                     150,
                                     5000,
                                     {".log", "inbox", "/"}};

static void work(const struct subject *subject, unsigned actions)
{
    while (actions-- && !disk.is_off)
        subject->do_anything();
}

/* Returns how many cuts there were: 0 if the run ends before `step`. */
static unsigned run_with_cut(const struct subject *subject, uint64_t seed, uint64_t step,
                             const char *ignored_syncs)
{
    subject->reset(seed, 64 * KIB);
    disk.ignores_syncs_of = ignored_syncs;
    disk.cut_at_step = step;
    work(subject, subject->actions_in_a_run);
    machine.random_state += step << 32;

    unsigned cuts = 0;
    while (disk.is_off) {
        /* Half of the recoveries are cut too, and so may the one after that be. */
        disk.cut_at_step = chance(2) ? disk.steps + 1 + chance(chance(2) ? 4 : 30) : 0;
        /* Or only the agent dies, and the next one finds what was not synced in the cache. */
        if (chance(5) == 0) {
            disk.is_off = false;
            subject->restart();
            work(subject, chance(4));
            disk.is_off = true;
        }
        subject->reboot();
        cuts++;
        work(subject, 8);
    }
    disk.cut_at_step = 0;
    rig_require(!subject->drain(), "something that was accepted is lost");
    return cuts;
}

/* One whole run already has more steps than the lowest efforts ask for, so those take a sample. */
static uint64_t stride(void)
{
    return rounds(100) < 5 ? 7 : 1;
}

/* Stops at the first violation. */
static uint64_t cut_everywhere(const struct subject *subject, uint64_t wanted_cuts,
                               const char *ignored_syncs)
{
    uint64_t cuts = 0;
    for (uint64_t seed = 1; cuts < wanted_cuts; seed++) {
        for (uint64_t step = 1, more = 1; more; step += ignored_syncs ? 1 : stride()) {
            cuts += more = run_with_cut(subject, seed, step, ignored_syncs);
            if (rig.violation) {
                print_message("seed %" PRIu64 ", step %" PRIu64 ": %s\n", seed, step,
                              rig.violation);
                return cuts;
            }
        }
    }
    return cuts;
}

static void no_cut_breaks_a_promise(void **state)
{
    const struct subject *subject = *state;
    print_message("%" PRIu64 " cuts\n", cut_everywhere(subject, rounds(subject->usual_cuts), NULL));
    assert_null(rig.violation);
}

static void the_test_fails_without_any_one_kind_of_sync(void **state)
{
    const struct subject *subject = *state;
    for (const char *const *name = subject->synced_names; *name; name++) {
        print_message("with no sync of %s: ", *name);
        cut_everywhere(subject, 30000, *name);
        assert_non_null(rig.violation);
    }
}

static void a_failure_of_any_step_and_then_a_cut_lose_nothing(void **state)
{
    const struct subject *subject = *state;
    for (uint64_t seed = 1; seed <= rounds(subject == &spool ? 15 : 4); seed++) {
        for (uint64_t step = 1, steps = 1; step <= steps; step += stride()) {
            subject->reset(seed, 64 * KIB);
            disk.fail_at_step = step;
            work(subject, subject->actions_in_a_run);
            steps = disk.steps;
            disk.fail_at_step = 0;
            assert_true(subject != &spool || rig_send(1) == 1);
            subject->reboot();
            rig_require(!subject->drain(), "something that was accepted is lost");
            if (rig.violation)
                fail_msg("seed %" PRIu64 ", step %" PRIu64 ": %s", seed, step, rig.violation);
        }
    }
}

#define ON(subject, test)                                                                          \
    {                                                                                              \
#subject ": " #test, test, .initial_state = (void *)&(subject)                             \
    }

SUITE(test_power)
{
    const struct CMUnitTest tests[] = {
        ON(spool, no_cut_breaks_a_promise),
        ON(spool, the_test_fails_without_any_one_kind_of_sync),
        ON(spool, a_failure_of_any_step_and_then_a_cut_lose_nothing),
        ON(large_bodies, no_cut_breaks_a_promise),
        ON(long_delays, no_cut_breaks_a_promise),
        ON(long_delays, a_failure_of_any_step_and_then_a_cut_lose_nothing),
        ON(batches, no_cut_breaks_a_promise),
        ON(batches, the_test_fails_without_any_one_kind_of_sync),
        ON(batches, a_failure_of_any_step_and_then_a_cut_lose_nothing),
        ON(inbox, no_cut_breaks_a_promise),
        ON(inbox, the_test_fails_without_any_one_kind_of_sync),
        ON(inbox, a_failure_of_any_step_and_then_a_cut_lose_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
