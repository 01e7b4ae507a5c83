/* cmocka, with the headers that it needs before it. */
#ifndef TARRY_TESTS_TESTING_H
#define TARRY_TESTS_TESTING_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

struct suite {
    const char *name;
    int (*run)(void);
};

/* Begins the function that runs a file's tests. */
#define SUITE(name)                                                                                \
    static int name(void);                                                                         \
    static const struct suite suite __attribute__((used, section("suites"))) = {#name, name};      \
    static int name(void)

/* Scaled by $TARRY_EFFORT, in percent. */
unsigned rounds(unsigned usual);
/* For a test that shows nothing at a smaller size, and would take minutes on an emulated CPU. */
#define skip_at_low_effort()                                                                       \
    do {                                                                                           \
        if (rounds(100) < 5)                                                                       \
            skip();                                                                                \
    } while (0)

#define TEST(name) static void name(void **state __attribute__((unused)))
#define assert_contains(text, part) assert_non_null(strstr(text, part))
#define assert_span(span, text) assert_true(span_is(span, text))

#endif
