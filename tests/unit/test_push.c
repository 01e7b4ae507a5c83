/* Pushes through the real inbox and runner, on a disk that loses power or fails at any write. */
#include "base/binary.h"
#include "base/json_reader.h"
#include "base/units.h"
#include "commands/command_service.h"
#include "settings/push_service.h"
#include "store/whole_file.h"
#include "support/fake_machine.h"
#include "support/rig.h"
#include "support/sim_disk.h"
#include "support/testing.h"

#include <inttypes.h>
#include <stdio.h>

#define PART(name) (1U << PUSH_##name)

enum {
    TRIAL_MS = 1000,
    MOST_TURNS = 400,
};

/* An order with no parts, and no reset, asks for a signing request. */
static const struct order {
    int64_t made_ms;
    unsigned parts;
    bool resets;
    bool is_spare;
    const char *status; /* if nothing goes wrong */
} orders[] = {
    {.made_ms = 10, .parts = PART(SETTINGS) | PART(PASSWORD), .status = "applied"},
    {.made_ms = 20, .parts = PART(PASSWORD) | PART(CA), .status = "rolled-back"},
    {.made_ms = 30, .parts = PART(PASSWORD), .is_spare = true, .status = "applied"},
    {.status = "done"},
    {.made_ms = 40, .parts = PART(CERT) | PART(CA) | PART(SETTINGS), .status = "applied"},
    {.made_ms = 50, .parts = PART(PASSWORD), .resets = true, .status = "applied"},
};

static struct {
    struct inbox *inbox;
    struct locks locks;
    struct command_service commands;
    struct push_service pushes;
    struct built_in_callbacks built_in;
    int folder;
    bool is_subscribed;

    const struct order *order; /* the one in hand */
    bool is_acknowledged;
    bool was_delivered;
    bool was_tried;
    char status[16]; /* of its result */
    char output[16];
    int64_t expected_ms[PUSH_PART_COUNT]; /* by the results of earlier orders */
} site;

struct contents {
    char text[32];
};

static struct contents contents_of(enum push_part part, int64_t made_ms)
{
    struct contents contents;
    snprintf(contents.text, sizeof contents.text, "%s of %" PRId64, push_part_name(part), made_ms);
    return contents;
}

static struct contents checksum_of(struct span key)
{
    struct contents checksum;
    snprintf(checksum.text, sizeof checksum.text, "%" PRIx32, binary_crc32(0, key));
    return checksum;
}

/* The agent */

static bool prepare(void *owner, const struct pushed *next, const struct push *push,
                    const struct command *command, struct error *error)
{
    (void)owner, (void)next, (void)push, (void)command, (void)error;
    return true;
}

static int64_t begin_trial(void *owner)
{
    (void)owner;
    if (!disk.is_off) {
        assert_false(site.was_tried && !disk.fail_at_step);
        site.was_tried = true;
    }
    return TRIAL_MS;
}

static enum progress trial_progress(void *owner, struct error *error)
{
    (void)owner;
    error_set(error, ERROR_FORBIDDEN, "refused");
    return strcmp(site.order->status, "applied") == 0 ? PROGRESS_DONE : PROGRESS_WAITING;
}

static void drop_prepared(void *owner)
{
    (void)owner;
}

static bool put_record_in_force(void *owner)
{
    (void)owner;
    return true;
}

static bool write_signing_request(void *owner, struct span key, struct buffer *out,
                                  struct error *error)
{
    (void)owner, (void)error;
    buffer_add_text(out, checksum_of(key).text);
    return true;
}

static void start_agent(void)
{
    static const struct push_target target = {
        .prepare = prepare,
        .begin_trial = begin_trial,
        .trial_progress = trial_progress,
        .drop_prepared = drop_prepared,
        .put_record_in_force = put_record_in_force,
        .write_signing_request = write_signing_request,
    };
    struct pushed pushed;
    site.folder = disk_open_folder(rig.state.root, "settings");
    assert_true(pushed_load(&pushed, site.folder, &rig.error));
    push_service_open(&site.pushes, target, &rig.timekeeper, site.folder, &pushed);
    site.built_in = push_service_callbacks(&site.pushes);
    assert_true(inbox_open(&site.inbox, rig.state.root, &rig.config.commands, &rig.counters,
                           &rig.timekeeper, &rig.error));
    const struct command_context context = {
        .settings = &rig.config.commands,
        .schedules = &rig.config.schedules,
        .timekeeper = &rig.timekeeper,
        .inbox = site.inbox,
        .counters = &rig.counters,
        .locks = &site.locks,
        .built_in = &site.built_in,
    };
    command_service_open(&site.commands, context, rig.spool);
    site.is_subscribed = false;
}

static void stop_agent(void)
{
    command_service_close(&site.commands);
    inbox_close(site.inbox);
    push_service_close(&site.pushes);
    disk_close(&site.folder);
}

static void begin(uint64_t seed)
{
    static struct handler csr = {
        .name = CSR_TYPE, .retries = 9, .group_number = 1, .is_built_in = true};
    static struct handler push = {
        .next = &csr, .name = PUSH_TYPE, .retries = 9, .group_number = 1, .is_built_in = true};
    rig_reset(seed, MIB);
    rig.config.commands = (struct command_settings){
        .handlers = &push,
        .concurrency = 1,
        .remember_ms = HOUR_MS,
        .inbox_bytes = MIB,
        .max_message_bytes = MIB,
        .results_key = "result",
    };
    disk_make_folder(rig.state.root, "settings");
    disk_sync_folder(rig.state.root);
    memset(&site, 0, sizeof site);
    start_agent();
    disk.steps = 0;
}

/* The broker */

static void deliver(const struct consumer_callbacks *callbacks)
{
    const struct order *order = site.order;
    struct contents contents[PUSH_PART_COUNT];
    struct push push = {
        .made_ms = order->made_ms, .resets = order->resets, .is_spare = order->is_spare};
    for (enum push_part part = 0; part < PUSH_PART_COUNT; part++) {
        contents[part] = contents_of(part, order->made_ms);
        push.parts[part] = span_of(order->parts & 1U << part ? contents[part].text : NULL);
    }
    struct buffer body = {0};
    push_encode(&body, &push);
    const char id[] = {(char)('a' + (order - orders)), '\0'};
    const struct delivery delivery = {
        .tag = 1,
        .is_redelivered = site.was_delivered,
        .is_readable = true,
        .has_own_key = true,
        .id = span_of(id),
        .type = span_of(order->parts ? PUSH_TYPE : CSR_TYPE),
        .body_size = body.size,
        .deadline_ms = DELIVERY_ABSENT,
    };
    callbacks->begin_delivery(callbacks->owner, &delivery);
    callbacks->add_body(callbacks->owner, buffer_span(&body));
    callbacks->end_delivery(callbacks->owner);
    site.was_delivered = true;
    buffer_free(&body);
}

static void read_member(struct span result, const char *name, char *out, size_t size)
{
    struct buffer value = {0};
    assert_true(json_read_member(result, name, &value));
    snprintf(out, size, "%.*s", SPAN_ARGS(buffer_span(&value)));
    buffer_free(&value);
}

static void take_results(void)
{
    struct outbox *outbox = rig.outboxes[TARGET_TELEMETRY];
    for (struct message result; !disk.is_off && outbox_next(outbox, ++rig.last_tag, &result);) {
        char status[sizeof site.status];
        read_member(result.body, "status", status, sizeof status);
        if (result.correlation_id.data[0] == 'a' + (site.order - orders)) {
            assert_true(!*site.status || strcmp(site.status, status) == 0);
            memcpy(site.status, status, sizeof status);
            read_member(result.body, "output", site.output, sizeof site.output);
        }
        outbox_confirm(outbox, rig.last_tag, false);
    }
    outbox_settle(outbox);
}

static void take_turn(void)
{
    const struct consumer_callbacks callbacks = command_service_callbacks(&site.commands);
    if (callbacks.requests(callbacks.owner).wants_redelivery) {
        callbacks.end_subscription(callbacks.owner);
        site.is_subscribed = false;
    }
    if (!site.is_subscribed && callbacks.requests(callbacks.owner).prefetch) {
        callbacks.take_count(callbacks.owner, !site.is_acknowledged);
        site.is_subscribed = true;
        if (!site.is_acknowledged)
            deliver(&callbacks);
    }
    command_service_commit(&site.commands);
    uint64_t tag;
    if (!disk.is_off && callbacks.take_acks(callbacks.owner, &tag, 1))
        site.is_acknowledged = true;
    push_service_step(&site.pushes);
    command_service_step(&site.commands);
    command_service_end_turn(&site.commands);
    take_results();
    rig_wait(TRIAL_MS / 2);
}

/* The checks */

static void assert_has_file(enum push_part part, int64_t made_ms)
{
    struct buffer stored = {0};
    if (part == PUSH_SETTINGS)
        assert_true(pushed_read_settings(&site.pushes.pushed, site.folder, &stored, &rig.error));
    else
        assert_true(whole_file_read(site.folder, pushed_part_file(part, made_ms).text, &stored));
    struct span text = buffer_span(&stored);
    assert_span(span_cut(&text, '\n'), contents_of(part, made_ms).text);
    buffer_free(&stored);
}

static bool is_in_force(bool with_order)
{
    const struct order *order = site.order;
    for (enum push_part part = 0; part < PUSH_PART_COUNT; part++) {
        int64_t expected_ms = with_order && order->resets ? 0 : site.expected_ms[part];
        if (with_order && order->parts & 1U << part && !order->is_spare)
            expected_ms = order->made_ms;
        if (site.pushes.pushed.in_force[part].made_ms != expected_ms)
            return false;
        if (expected_ms)
            assert_has_file(part, expected_ms);
    }
    return true;
}

static bool is_a_spare(int64_t made_ms)
{
    for (size_t place = 0; place < CONFIG_MAX_SPARE_PASSWORDS; place++)
        if (site.pushes.pushed.spares[place].made_ms == made_ms)
            return true;
    return false;
}

static void reboot(void)
{
    stop_agent();
    rig_reboot();
    start_agent();
    bool may_be_applied = strcmp(site.order->status, "applied") == 0;
    assert_true(is_in_force(false) || (may_be_applied && is_in_force(true)));
}

static void assert_result_is_true(void)
{
    const struct pushed *pushed = &site.pushes.pushed;
    const struct order *order = site.order;
    bool is_applied = strcmp(site.status, "applied") == 0;
    assert_true(is_in_force(is_applied));
    bool has_spare = is_applied ? order->is_spare : strcmp(site.status, "rolled-back") == 0;
    if (has_spare && order->parts & PART(PASSWORD)) {
        assert_true(is_a_spare(order->made_ms));
        assert_has_file(PUSH_PASSWORD, order->made_ms);
    }
    struct buffer key = {0};
    uint32_t key_number = pushed->has_unused_key ? pushed->newest_key_number : pushed->key_number;
    if (key_number)
        assert_true(whole_file_read(site.folder, pushed_key_file(key_number).text, &key));
    if (strcmp(site.status, "done") == 0)
        assert_string_equal(site.output, checksum_of(buffer_span(&key)).text);
    buffer_free(&key);
}

/* Returns whether it has ended as it would if nothing went wrong. */
static bool carry_out(const struct order *order)
{
    site.order = order;
    site.is_acknowledged = site.was_delivered = site.was_tried = false;
    site.status[0] = '\0';
    for (int turn = 0; !*site.status || !site.is_acknowledged || disk.is_off; turn++) {
        assert_true(turn < MOST_TURNS);
        if (disk.is_off)
            reboot();
        take_turn();
    }
    assert_result_is_true();
    /* What has been reported must also be on flash. */
    reboot();
    assert_result_is_true();
    for (enum push_part part = 0; part < PUSH_PART_COUNT; part++)
        site.expected_ms[part] = site.pushes.pushed.in_force[part].made_ms;
    return strcmp(site.status, order->status) == 0;
}

/* Returns how many orders have ended otherwise than they would if nothing went wrong. */
static unsigned run(uint64_t seed, uint64_t cut_at_step, uint64_t fail_at_step)
{
    begin(seed);
    disk.cut_at_step = cut_at_step;
    disk.fail_at_step = fail_at_step;
    unsigned upset_count = 0;
    for (const struct order *order = orders; order < orders + COUNT_OF(orders); order++)
        upset_count += !carry_out(order);
    stop_agent();
    return upset_count;
}

TEST(only_what_is_in_force_stays_on_flash)
{
    assert_int_equal(run(1, 0, 0), 0);
    int folder = disk_open_folder(rig.state.root, "settings");
    struct disk_listing *listing = disk_listing_open(folder);
    unsigned count = 0;
    for (const char *name; (name = disk_listing_next(listing)) != NULL; count++)
        assert_contains("pushed-a pushed-b password-50", name);
    assert_int_equal(count, 3);
    disk_listing_close(&listing);
}

static void break_each_step(bool cuts_power, bool fails)
{
    run(1, 0, 0);
    uint64_t step_count = disk.steps;
    uint64_t run_count = rounds(2 * (unsigned)step_count);
    unsigned upset_count = 0;
    for (uint64_t i = 0; i < run_count; i++) {
        uint64_t step = 1 + i * step_count / run_count;
        /* After a failure the cut comes a little later, while the agent deals with that. */
        uint64_t cut_step = fails ? step + 1 + i % 7 : step;
        unsigned count = run(i, cuts_power ? cut_step : 0, fails ? step : 0);
        assert_in_range(count, 0, cuts_power + fails);
        upset_count += count;
    }
    assert_true(upset_count > 0 || run_count < step_count);
}

TEST(a_power_cut_at_any_write_leaves_the_old_or_the_new_and_the_result_says_which)
{
    break_each_step(true, false);
}

TEST(so_does_a_write_that_fails)
{
    break_each_step(false, true);
}

TEST(so_does_a_write_that_fails_just_before_a_power_cut)
{
    break_each_step(true, true);
}

SUITE(test_push)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_what_is_in_force_stays_on_flash),
        cmocka_unit_test(
            a_power_cut_at_any_write_leaves_the_old_or_the_new_and_the_result_says_which),
        cmocka_unit_test(so_does_a_write_that_fails),
        cmocka_unit_test(so_does_a_write_that_fails_just_before_a_power_cut),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
