/* Errors are told apart by their kind, and each is logged once. */
#include "amqp/close_reason.h"
#include "net/tcp.h"
#include "office/hints.h"
#include "runtime/trouble_log.h"
#include "support/fake_machine.h"
#include "support/testing.h"

#include <errno.h>

static struct error closed_channel(uint16_t code, const char *reason)
{
    struct error error;
    const amqp_channel_close_t close = {.reply_code = code,
                                        .reply_text = amqp_cstring_bytes(reason)};
    close_reason_of_channel(&close, "", &error);
    return error;
}

TEST(a_name_in_an_error_does_not_choose_the_hint)
{
    struct error error = closed_channel(404, "NOT_FOUND - no exchange 'unreachable' in vhost '/'");
    assert_string_equal(step_hint(STEP_TOPOLOGY, &error), "have an administrator run tarry setup");
    assert_int_equal(error_exit_code(error.kind), 69);
}

TEST(the_kind_of_an_error_chooses_the_hint_and_the_exit_code)
{
    struct error error =
        closed_channel(403, "ACCESS_REFUSED - write access to exchange 'e' refused");
    assert_contains(step_hint(STEP_TOPOLOGY, &error), "give the login the permissions");
    assert_int_equal(error_exit_code(error.kind), 77);

    tcp_set_error(&error, ENETUNREACH);
    error_prefix(&error, "cannot connect");
    assert_string_equal(step_hint(STEP_TCP, &error), "bring up this device's network");
    assert_int_equal(error_exit_code(error.kind), 69);
}

static bool is_logged(struct trouble_log *log, const char *text)
{
    struct error error;
    error_set(&error, ERROR_IO, "%s", text);
    *machine.last_report = '\0';
    trouble_log_add(log, &error);
    return strcmp(machine.last_report, text) == 0;
}

TEST(causes_that_alternate_are_each_logged_once_in_an_outage)
{
    struct trouble_log log = {0};
    assert_true(is_logged(&log, "refused"));
    assert_true(is_logged(&log, "timed out"));
    assert_false(is_logged(&log, "refused"));
    assert_string_equal(trouble_log_current(&log)->text, "refused");

    assert_true(trouble_log_end(&log));
    assert_null(trouble_log_current(&log));
    assert_string_equal(trouble_log_last(&log)->text, "refused");
    assert_true(is_logged(&log, "refused"));
}

SUITE(test_errors)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_name_in_an_error_does_not_choose_the_hint),
        cmocka_unit_test(the_kind_of_an_error_chooses_the_hint_and_the_exit_code),
        cmocka_unit_test(causes_that_alternate_are_each_logged_once_in_an_outage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
