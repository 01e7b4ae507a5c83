/* The configuration file: its syntax, its values, and what an unknown name is answered with. */
#include "config/config.h"
#include "config/handlers.h"
#include "support/testing.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define BASE "[agent]\nstate_dir = /state\nsocket = /socket\n[broker]\nurl = amqp://h\n"
#define NOT_A_SETTING "this is neither 'key = value', a [section] nor a comment"

static bool load(const char *text, struct config *config, struct error *error)
{
    char path[] = "/tmp/tarry-config-XXXXXX";
    int fd = mkstemp(path);
    assert_true(fd >= 0);
    assert_int_equal(write(fd, text, strlen(text)), strlen(text));
    close(fd);
    bool is_loaded = config_load(config, path, CONFIG_FOR_BROKER, error);
    unlink(path);
    return is_loaded;
}

static struct config accepted(const char *text)
{
    struct config config;
    struct error error;
    if (!load(text, &config, &error))
        fail_msg("%s", error.text);
    return config;
}

/* `complaint` is all that follows the file's name, so it starts with the line number. */
static void assert_refused(const char *text, const char *complaint)
{
    struct config config;
    struct error error;
    assert_false(load(text, &config, &error));
    assert_int_equal(error.kind, ERROR_CONFIG);
    assert_string_equal(error.text + strlen(config.path) + 1, complaint);
    config_free(&config);
}

TEST(a_setting_may_be_written_in_many_ways)
{
    const char *const files[] = {
        BASE "user_id=a:b=c",
        BASE "user_id: a:b=c\n",
        BASE " \tUSER_ID\t = \ta:b=c \t\n",
        BASE "; one\n  # two = 2\n\n \nuser_id = a:b=c ; three\n",
        BASE "user_id = \"a:b=c\" # quoted\r\n",
        BASE "\ruser_id\u00A0=\u00A0a:b=c\r",
        BASE "[spool]\n [ Broker ] ; again\nuser_id = a:b=c",
        "\uFEFF" BASE "\uFEFFuser_id = a:b=c",
    };
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        struct config config = accepted(files[i]);
        assert_string_equal(config.broker.user_id, "a:b=c");
        config_free(&config);
    }
}

TEST(a_syntax_error_names_its_line)
{
    assert_refused("[broker]\r\n\r\nurl", "3: " NOT_A_SETTING);
    assert_refused("[broker]\r= x", "2: " NOT_A_SETTING);
    assert_refused("[broker]\nhunter2@host:5671", "2: " NOT_A_SETTING);
    assert_refused("; note\nurl = x", "2: 'url' comes before any section, such as [broker]");
    assert_refused("[broker", "1: the section's [ is not closed");
    assert_refused("[broker] url = x", "1: text follows the section; give it a line of its own");
}

TEST(a_line_may_have_4096_bytes)
{
    char text[4200];
    snprintf(text, sizeof text, BASE "%4096s", "user_id = a");
    struct config config = accepted(text);
    config_free(&config);
    snprintf(text, sizeof text, BASE "%4097s", "user_id = a");
    assert_refused(text, "6: the line is longer than 4096 bytes");
}

TEST(a_key_is_set_once_in_each_section)
{
    assert_refused(BASE "[spool]\n[broker]\nurl = amqp://i", "8: url is already set on line 5");
    assert_refused("[command a]\nexec = x\nexec = y", "3: exec is already set on line 2");
    struct config config = accepted(BASE "[command a]\nexec = x\n[command b]\nexec = y");
    config_free(&config);
}

TEST(a_choice_gives_its_constant)
{
    struct config config = accepted(BASE "[publish]\nscheme = Plugin\nexchange_type = fanout\n"
                                         "[spool]\nwhen_full = drop-oldest\n"
                                         "[schedule s]\nevery = 1s\nstatus = on\npriority = low");
    assert_int_equal(config.destinations[TARGET_TELEMETRY].scheme, SCHEME_PLUGIN);
    assert_int_equal(config.destinations[TARGET_TELEMETRY].type, EXCHANGE_FANOUT);
    assert_int_equal(config.spool.when_full, WHEN_FULL_DROP_OLDEST);
    assert_int_equal(config.schedules->priority, PRIORITY_LOW);
    config_free(&config);
}

TEST(a_bad_value_is_answered_with_the_valid_ones)
{
    assert_refused("[publish]\nscheme = x", "2: scheme: 'x' is not one of: ladder queues plugin");
    assert_refused("[command a]\nretries = 1001",
                   "2: retries: '1001' is not a whole number from 0 to 1000");
    assert_refused("[broker]\nheartbeat = 60",
                   "2: heartbeat: '60' is not from 1s to 18h (a bare number is milliseconds)");
    assert_refused("[spool]\nmax_size = big",
                   "2: max_size: 'big' is not a size such as 64K, 16M or 1G");
}

TEST(a_likely_typo_gets_a_suggestion)
{
    assert_refused("[borker]", "1: unknown section [borker]; the nearest is [broker]");
    assert_refused("[broker]\nurll = x", "2: unknown key 'urll' in [broker]; the nearest is 'url'");
    assert_refused("[broker]\nULR = x", "2: unknown key 'ULR' in [broker]; the nearest is 'url'");
    assert_refused("[schedule s]\nevry = 1s",
                   "2: unknown key 'evry' in [schedule]; the nearest is 'every'");
    assert_refused("[agent]\nstate_folr = x",
                   "2: unknown key 'state_folr' in [agent]; the nearest is 'state_dir'");
}

TEST(a_name_that_is_far_from_all_gets_none)
{
    assert_refused("[logging]", "1: unknown section [logging]; tarry.conf(5) lists the sections");
    assert_refused("[agent]\ncolour = red",
                   "2: unknown key 'colour' in [agent]; tarry.conf(5) lists the keys");
    assert_refused("[agent]\nat = 6:00", "2: the key 'at' belongs in [schedule], not in [agent]");
}

TEST(what_may_be_a_password_is_not_quoted)
{
    assert_refused("[broker]\nhunter2==",
                   "2: unknown key in [broker]; tarry.conf(5) lists the keys");
    assert_refused("[broker]\nabc=", "2: unknown key in [broker]; tarry.conf(5) lists the keys");
}

#define SCHEDULE "[schedule x]\nevery = 1m\n"

TEST(a_schedule_has_up_to_64_fields_with_names_of_their_own)
{
    struct buffer text = {0};
    buffer_printf(&text, SCHEDULE "field.unset =\n");
    for (int i = 0; i < 64; i++)
        buffer_printf(&text, "Field.Tank-%d.level_mm = /iio:device*/%d ; a comment\n", i, i);
    size_t size = text.size;
    buffer_printf(&text, BASE);
    struct config config = accepted(text.data);
    assert_int_equal(config.schedules->field_count, 64);
    assert_string_equal(config.schedules->fields[63].name, "Tank-63.level_mm");
    assert_string_equal(config.schedules->fields[63].path, "/iio:device*/63");
    config_free(&config);
    buffer_keep_front(&text, size);
    buffer_printf(&text, "field.more = /x");
    assert_refused(text.data, "68: field.more: a schedule has at most 64 fields");
    buffer_free(&text);

    assert_refused(SCHEDULE "field.a = /x\nfield.A = /y",
                   "4: field.A: the schedule already has a field of that name");
    assert_refused(SCHEDULE "field.Time = /x",
                   "3: field.Time: that name is reserved for what tarry adds itself");
    assert_refused(
        SCHEDULE "field.f\u00FCll = /x",
        "3: field.f\u00FCll: a field's name is up to 63 ASCII letters, digits, '_', '-' and '.'");
    assert_refused(SCHEDULE "field_a = /x",
                   "3: field_a: a field is written like field.pressure = PATH");
}

TEST(keys_of_a_schedule_that_do_not_go_together_are_refused)
{
    static const struct {
        const char *keys;
        const char *complaint;
    } cases[] = {
        {"field.a = x\nfile = x", "exactly one of"},
        {"field.a = x\nformat = raw", "its format is json, csv or influx"},
        {"status = yes\nformat = csv", "takes no format"},
        {"file = x\noffset = 1m", "shorter than every"},
        {"file = x\nzone = UTC", "goes with at, align or days"},
        {"file = x\nsuccess = 1", "goes with exec"},
        {"exec = x\nsuccess = 0 256", "'256' is not a whole number from 0 to 255"},
        {"file = x\nmax_silence = 1h", "goes with deadband"},
        {"file = x\ndeadband = 0,5", "not a number like 0.5"},
        {"file = x\ndeadband = -0.5", "not a number like 0.5"},
        {"file = x\nbaud = 9600", "goes with stream"},
        {"stream = x\nbaud = 9601", "a standard baud"},
        {"stream = x\nlock = bus", "cannot take turns"},
        {"stream = x\n[schedule y]\nevery = 1s\nstream = x", "the same stream"},
        {"file = x\n[schedule y]\nevery = 7d\ndays = mon\nfile = x", "at most 1d"},
        {"file = x\n[schedule y]\nat = 6:00\nalign = yes\nfile = x", "go with every"},
        {"file = x\n[command y]\nexec = y\nlock = bus\ndetach = yes", "cannot be kept"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char text[256];
        struct config config;
        struct error error;
        snprintf(text, sizeof text, BASE SCHEDULE "%s", cases[i].keys);
        assert_false(load(text, &config, &error));
        assert_contains(error.text, cases[i].complaint);
        config_free(&config);
    }
}

#define RETRYING "[command call]\nexec = true\nretry_delay = 1s\n"

TEST(pauses_double_up_to_the_longest_and_jitter_only_shortens_them)
{
    struct config config = accepted(BASE RETRYING "retry_max_delay = 5s\nretry_jitter = 40 %");
    const struct handler *handler = handlers_find(&config.commands, span_of("call"));
    const int64_t longest_ms[] = {1000, 2000, 4000, 5000, 5000};
    const int64_t shortest_ms[] = {600, 1200, 2400, 3000, 3000};
    for (int i = 0; i < 5; i++) {
        assert_int_equal(handler_pause_ms(handler, i + 1, 0), longest_ms[i]);
        assert_int_equal(handler_pause_ms(handler, i + 1, UINT16_MAX), shortest_ms[i]);
    }
    assert_int_equal(handler_pause_ms(handler, 1000, UINT16_MAX / 2 + 1), 4000);
    config_free(&config);

    assert_refused(BASE RETRYING "retry_jitter = 0.5",
                   "9: retry_jitter: '0.5' is not a whole percentage from 0% to 100%");
    assert_refused(BASE RETRYING "retry_jitter = 101%",
                   "9: retry_jitter: '101%' is not a whole percentage from 0% to 100%");
}

SUITE(test_config)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_setting_may_be_written_in_many_ways),
        cmocka_unit_test(a_syntax_error_names_its_line),
        cmocka_unit_test(a_line_may_have_4096_bytes),
        cmocka_unit_test(a_key_is_set_once_in_each_section),
        cmocka_unit_test(a_choice_gives_its_constant),
        cmocka_unit_test(a_bad_value_is_answered_with_the_valid_ones),
        cmocka_unit_test(a_likely_typo_gets_a_suggestion),
        cmocka_unit_test(a_name_that_is_far_from_all_gets_none),
        cmocka_unit_test(what_may_be_a_password_is_not_quoted),
        cmocka_unit_test(a_schedule_has_up_to_64_fields_with_names_of_their_own),
        cmocka_unit_test(keys_of_a_schedule_that_do_not_go_together_are_refused),
        cmocka_unit_test(pauses_double_up_to_the_longest_and_jitter_only_shortens_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
