/* The inbox's index, against a plain array that is searched from end to end. */
#include "base/units.h"
#include "inbox/index.h"
#include "support/fake_machine.h"
#include "support/rig.h"
#include "support/testing.h"

enum {
    SERIAL_COUNT = 1500,
};

static struct index_entry model[SERIAL_COUNT];

static struct index_entry any_entry(uint64_t serial)
{
    return (struct index_entry){
        .serial = LOW_BITS(serial, 36),
        .due = chance(300),
        .size_bytes = LOW_BITS(1 + chance(100000), 25),
        .id_hash = LOW_BITS(chance(2000) * 977, INDEX_HASH_BITS),
        .group = LOW_BITS(chance(3), 5),
        .stage = chance(2) ? STAGE_WAITING : STAGE_HANDLED,
        .timing = TIMED_BY_UPTIME,
    };
}

static void change(struct inbox_index *index, uint64_t serial)
{
    const struct index_entry *known = index_find(index, serial);
    assert_int_equal(known != NULL, model[serial].serial != 0);
    if (known && chance(2)) {
        index_remove(index, known);
        model[serial] = (struct index_entry){0};
    } else {
        model[serial] = any_entry(serial);
        assert_true(index_put(index, &model[serial]));
    }
}

static uint64_t serial_of(const struct index_entry *entry)
{
    return entry ? entry->serial : 0;
}

static void compare(const struct inbox_index *index)
{
    const struct inbox_search search = {.set = SET_DUE_BY_UPTIME,
                                        .skipped_groups = chance(4) << 1,
                                        .below_serial = 1 + chance(SERIAL_COUNT),
                                        .least_due_ms = chance(2) ? chance(300) : 0};
    uint32_t hash = chance(2000) * 977;
    const struct index_entry *first_due = NULL;
    const struct index_entry *last_with_hash = NULL;
    uint32_t largest_bytes = 0;
    uint64_t size_bytes = 0;
    struct inbox_walk walk = {.sets = SET_BIT(SET_HANDLED)};
    for (const struct index_entry *entry = model; entry < model + SERIAL_COUNT; entry++) {
        if (!entry->serial)
            continue;
        size_bytes += entry->size_bytes;
        largest_bytes = entry->size_bytes > largest_bytes ? entry->size_bytes : largest_bytes;
        if (entry->stage == STAGE_HANDLED)
            assert_int_equal(serial_of(index_next(index, &walk)), entry->serial);
        if (entry->serial >= search.below_serial)
            continue;
        if (entry->id_hash == hash)
            last_with_hash = entry;
        if (entry->stage == STAGE_WAITING && !(search.skipped_groups >> entry->group & 1) &&
            (int64_t)entry->due >= search.least_due_ms &&
            (!first_due || entry->due < first_due->due))
            first_due = entry;
    }
    assert_null(index_next(index, &walk));
    assert_int_equal(serial_of(index_first_due(index, &search)), serial_of(first_due));
    assert_int_equal(serial_of(index_find_hash(index, hash, search.below_serial)),
                     serial_of(last_with_hash));
    assert_int_equal(index_largest_bytes(index), largest_bytes);
    assert_int_equal(index->stats.size_bytes, size_bytes);
}

TEST(it_finds_what_a_plain_search_finds)
{
    for (uint64_t seed = 0; seed < rounds(5); seed++) {
        struct inbox_index index = {0};
        rig_reset(seed, MIB);
        memset(model, 0, sizeof model);
        index_start_loading(&index);
        for (int i = 0; i < 2000; i++)
            change(&index, 1 + chance(999));
        index_end_loading(&index);

        uint64_t next_serial = 1000;
        for (int i = 0; i < 6000; i++) {
            uint64_t serial = 1 + chance(SERIAL_COUNT - 1);
            if (next_serial < SERIAL_COUNT && chance(4) == 0)
                change(&index, next_serial++);
            else if (model[serial].serial)
                change(&index, serial);
            if (i % 10 == 0)
                compare(&index);
        }
        index_clear(&index);
    }
}

SUITE(test_index)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_finds_what_a_plain_search_finds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
