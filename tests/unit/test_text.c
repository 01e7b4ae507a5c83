/* Text that comes from outside: URLs, and bytes that must stay text. */
#include "base/text.h"
#include "config/url.h"
#include "support/testing.h"

#include <stdio.h>

TEST(a_url_has_defaults)
{
    char text[] = "AMQPS://Broker.Example";
    struct url url;
    struct error error;
    assert_true(url_parse(text, &url, &error));
    assert_true(url.tls);
    assert_string_equal(url_endpoint(&url).text, "broker.example:5671");
    assert_string_equal(url.vhost, "/");
    assert_null(url.user);
}

TEST(each_part_of_a_url_is_decoded)
{
    char text[] = "amqp://us%3Aer:p@ss%2F;#@[fe80::1%25Eth0]:99/a%2Fb%C3%A9";
    struct url url;
    struct error error;
    assert_true(url_parse(text, &url, &error));
    assert_string_equal(url.user, "us:er");
    assert_string_equal(url.password, "p@ss/;#");
    assert_string_equal(url_endpoint(&url).text, "[fe80::1%Eth0]:99");
    assert_string_equal(url.vhost, "a/b\xC3\xA9");
}

TEST(no_complaint_about_a_url_quotes_it)
{
    const char *const bad[] = {"hunter2",           "amqp://u:hunter2",      "amqp://u:hunter2@",
                               "amqp://:hunter2@h", "amqp://u:hunter2%00@h", "amqp://[hunter2",
                               "amqp://h?hunter2",  "amqp://u:hunter2@h:0",  "amqp://hunter2!"};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        char text[64];
        struct url url;
        struct error error;
        snprintf(text, sizeof text, "%s", bad[i]);
        assert_false(url_parse(text, &url, &error));
        assert_null(strstr(error.text, "hunter2"));
    }
}

TEST(bytes_stay_text)
{
    const struct span bytes = {"\"\\\n\0\x1B\xC3\xA9\xC3\xED\xA0\x80 %", 13};
    struct buffer out = {0};
    text_add_json(&out, bytes);
    assert_span(buffer_span(&out),
                "\"\\\"\\\\\\u000a\\u0000\\u001b\xC3\xA9\\ufffd\\ufffd\\ufffd\\ufffd %\"");
    buffer_clear(&out);
    text_add_printable(&out, bytes);
    assert_span(buffer_span(&out), "\"\\\\x0a\\x00\\x1b\xC3\xA9\\xc3\\xed\\xa0\\x80 %");
    buffer_free(&out);
}

TEST(json_keeps_every_character_of_valid_utf8)
{
    const struct span controls = span_of("\x7F\xC2\x80\xC2\x9F\xC2\xA0");
    struct buffer out = {0};
    text_add_json(&out, controls);
    assert_span(buffer_span(&out), "\"\\u007f\\u0080\\u009f\xC2\xA0\"");
    buffer_free(&out);
    assert_true(text_is_utf8(controls));
    assert_false(text_is_utf8(span_of("\xC1\xBF")));
    assert_false(text_is_utf8(span_of("a\xC2")));
}

TEST(plain_text_is_utf8_with_no_controls)
{
    assert_true(text_is_plain(span_of("a \xE2\x82\xAC \xF0\x9F\x98\x80")));
    assert_false(text_is_plain(span_of("\xC0\xAF")));
    assert_false(text_is_plain(span_of("\xC2\x9B")));
    assert_false(text_is_plain(span_of("\xE2\x82")));
    assert_false(text_is_plain(span_of("\t")));
}

SUITE(test_text)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_url_has_defaults),
        cmocka_unit_test(each_part_of_a_url_is_decoded),
        cmocka_unit_test(no_complaint_about_a_url_quotes_it),
        cmocka_unit_test(bytes_stay_text),
        cmocka_unit_test(json_keeps_every_character_of_valid_utf8),
        cmocka_unit_test(plain_text_is_utf8_with_no_controls),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
