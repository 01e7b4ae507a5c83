/* Finding the intact records after damage, in bodies that look like the heads of records. The spool
 * and the inbox are both built on the log that is tested here. */
#include "base/binary.h"
#include "base/crc_index.h"
#include "base/units.h"
#include "platform/random.h"
#include "store/log_reader.h"
#include "support/fake_machine.h"
#include "support/sim_disk.h"
#include "support/testing.h"

struct body_kind {
    size_t width_bytes;
    uint32_t limit; /* of the values */
};

static const struct body_kind body_kinds[] = {{4, 65536}, {4, 2000}, {8, 65536}, {2, 2}};

static struct buffer make_body(struct body_kind kind, size_t size_bytes)
{
    struct buffer body = {0};
    char *room = buffer_room(&body, size_bytes + kind.width_bytes);
    for (size_t at = 0; at < size_bytes; at += kind.width_bytes)
        binary_put(room + at, kind.width_bytes, chance(kind.limit));
    buffer_use_room(&body, size_bytes);
    return body;
}

static void open_log(struct log *log)
{
    struct error error;
    assert_true(log_open(log, sim_open_root(), "log", &error));
}

/* Returns the log's one segment. Each record's serial is its number, from 1. */
static struct buffer *write_log(struct body_kind kind, const size_t *sizes, size_t count)
{
    struct log log;
    struct error error;
    sim_reset();
    open_log(&log);
    for (size_t i = 0; i < count; i++) {
        struct buffer body = make_body(kind, sizes[i]);
        assert_true(log_append(&log, i + 1, span_of(""), buffer_span(&body), UINT32_MAX, &error));
        buffer_free(&body);
    }
    assert_true(log_commit(&log, &error));
    log_close(&log);
    assert_null(sim_find_file(".log", 1));
    return &sim_find_file(".log", 0)->visible;
}

/* Returns a bit for each record that is found. */
static uint64_t read_all(struct log *log)
{
    struct log_reader reader = log_reader_at(log_start(log));
    struct buffer payload = {0};
    struct error error;
    uint64_t found = 0;
    uint64_t serial;
    enum log_result result;
    while (log_result_has_moved(result = log_read(&reader, log, &payload, &serial, &error)))
        if (result == LOG_RECORD)
            found |= UINT64_C(1) << (serial - 1);
    assert_int_equal(result, LOG_END);
    buffer_free(&payload);
    return found;
}

static void assert_torn_body_is_read_once(struct body_kind kind, size_t size_bytes)
{
    struct log log;
    struct buffer *file = write_log(kind, (size_t[]){10, size_bytes}, 2);
    file->size -= size_bytes / 10;
    disk.read_bytes = 0;
    open_log(&log);
    assert_in_range(disk.read_bytes, 1, file->size + 4 * KIB);
    assert_int_equal(read_all(&log), 1);
    log_close(&log);
}

TEST(a_cut_inside_a_large_body_costs_one_reading_of_it)
{
    machine_reset(1);
    for (size_t i = 0; i < rounds(COUNT_OF(body_kinds)); i++)
        assert_torn_body_is_read_once(body_kinds[i % COUNT_OF(body_kinds)], 1000000);
    assert_torn_body_is_read_once(body_kinds[0], rounds(10) * 1000000);
}

/* Spoils a record in one of the ways that a card does. */
static void damage_record(char *record, size_t size_bytes)
{
    size_t place = chance(2) ? chance(SEGMENT_RECORD_HEAD_BYTES) : chance(size_bytes);
    if (chance(3))
        record[place] = (char)(record[place] ^ 1 << chance(8));
    else
        memset(record, chance(2) ? 0 : 0xFF, SEGMENT_RECORD_HEAD_BYTES + place / 2);
}

TEST(every_intact_record_between_damaged_ones_is_found_in_linear_time)
{
    for (uint64_t seed = 0; seed < rounds(60); seed++) {
        machine_reset(seed);
        size_t sizes[12];
        for (size_t i = 0; i < COUNT_OF(sizes); i++)
            sizes[i] = 40 + (chance(2) ? chance(100) : chance(20000));
        struct buffer *file =
            write_log(body_kinds[seed % COUNT_OF(body_kinds)], sizes, COUNT_OF(sizes));

        uint64_t intact = 0;
        uint64_t damaged_count = 0;
        char *record = file->data;
        for (size_t i = 0; i < COUNT_OF(sizes); i++) {
            if (chance(3)) {
                intact |= UINT64_C(1) << i;
            } else {
                damage_record(record, SEGMENT_RECORD_HEAD_BYTES + sizes[i]);
                damaged_count++;
            }
            record += SEGMENT_RECORD_HEAD_BYTES + sizes[i];
        }
        struct log log;
        disk.read_bytes = 0;
        open_log(&log);
        assert_int_equal(read_all(&log), intact);
        /* The file is read on opening and by the reader, and each damage may cost one more pass. */
        assert_in_range(disk.read_bytes, 1, 2 * (2 + damaged_count) * (file->size + 4 * KIB));
        log_close(&log);
    }
}

TEST(no_record_starts_where_the_search_after_damage_has_ended)
{
    struct log log;
    struct error error;
    const size_t first_bytes = LOG_MAX_SEGMENT_BYTES - SEGMENT_RECORD_HEAD_BYTES - 1;
    machine_reset(1);
    write_log(body_kinds[0], (size_t[]){first_bytes, 1}, 2)->data[100] ^= 1;
    open_log(&log);
    assert_true(log_append(&log, 3, span_of("x"), span_of(""), UINT32_MAX, &error));
    assert_true(log_commit(&log, &error));
    assert_non_null(sim_find_file(".log", 1));
    assert_int_equal(read_all(&log), 2 | 4);
    log_close(&log);
}

static void append_and_commit(struct log *log, uint64_t serial, uint32_t zeros_end)
{
    struct error error;
    assert_true(log_append(log, serial, span_of("x"), span_of(""), UINT32_MAX, &error));
    if (zeros_end)
        log_preallocate(log, zeros_end);
    assert_true(log_commit(log, &error));
}

TEST(zeros_after_the_last_record_are_used_again_unless_one_byte_of_them_is_spoilt)
{
    const uint32_t file_bytes = 2500;
    const uint32_t record_bytes = SEGMENT_RECORD_HEAD_BYTES + 1;
    const uint32_t spoilt_offsets[] = {0, record_bytes, 1500, file_bytes - 1};
    machine_reset(1);
    for (size_t i = 0; i < COUNT_OF(spoilt_offsets); i++) {
        struct log log;
        bool is_spoilt = spoilt_offsets[i] != 0;
        sim_reset();
        open_log(&log);
        append_and_commit(&log, 1, file_bytes);
        log_close(&log);
        if (is_spoilt)
            sim_find_file(".log", 0)->visible.data[spoilt_offsets[i]] = 1;

        open_log(&log);
        assert_int_equal(log.torn_bytes, is_spoilt ? file_bytes - record_bytes : 0);
        append_and_commit(&log, 2, 0);
        assert_int_equal(log.size_bytes, is_spoilt ? file_bytes + record_bytes : file_bytes);
        assert_int_equal(sim_find_file(".log", 1) != NULL, is_spoilt);
        assert_int_equal(read_all(&log), 1 | 2);
        log_close(&log);
    }
}

TEST(the_index_gives_the_checksum_of_any_range)
{
    static char bytes[100000];
    struct crc_index index = {0};
    machine_reset(1);
    random_fill(bytes, sizeof bytes);
    for (unsigned round = 0; round < rounds(300); round++) {
        size_t start = chance(sizeof bytes);
        size_t end = start + chance(round % 2 ? sizeof bytes - start + 1 : 1);
        uint32_t salt = chance(UINT32_MAX);
        const struct span range = {bytes + start, end - start};
        uint32_t crc = binary_crc32(salt, range);
        assert_int_equal(crc_index_range(&index, bytes, start, end, salt), crc);
        if (range.size < 5000)
            assert_int_equal(binary_crc32_undo(crc, range), salt);
    }
    crc_index_free(&index);
}

SUITE(test_recovery)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cut_inside_a_large_body_costs_one_reading_of_it),
        cmocka_unit_test(every_intact_record_between_damaged_ones_is_found_in_linear_time),
        cmocka_unit_test(no_record_starts_where_the_search_after_damage_has_ended),
        cmocka_unit_test(
            zeros_after_the_last_record_are_used_again_unless_one_byte_of_them_is_spoilt),
        cmocka_unit_test(the_index_gives_the_checksum_of_any_range),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
