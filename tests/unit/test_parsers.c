/* Valid inputs with seeded mutations, through each parser's properties. */
#include "support/fake_machine.h"
#include "support/parsers.h"
#include "support/testing.h"

#include <stdlib.h>

enum {
    ROUNDS = 50000,
};

static void mutate(struct buffer *input)
{
    static const char telling[] = "\0\xFF%= \n9.:@/";
    size_t at = chance(input->size);
    switch (input->size ? chance(4) : 3) {
    case 0:
        input->data[at] = (char)chance(256);
        break;
    case 1:
        input->data[at] = telling[chance(sizeof telling - 1)];
        break;
    case 2:
        memmove(input->data + at, input->data + at + 1, --input->size - at);
        break;
    default:
        buffer_add_byte(input, '0');
        memmove(input->data + at + 1, input->data + at, input->size - at - 1);
    }
}

static void holds_its_properties(void **state)
{
    const struct parser *parser = *state;
    struct buffer input = {0};
    unsigned valid_count = 0;
    machine_reset(1);
    for (int round = 0; round < (int)rounds(ROUNDS); round++) {
        buffer_clear(&input);
        parser->add_sample(&input);
        assert_true(parser->check(buffer_span(&input)));
        for (uint32_t count = 1 + chance(3); count--;)
            mutate(&input);
        /* With no slack behind it, so that ASan sees a read past the end. */
        char *exact = memcpy(malloc(input.size), input.data, input.size);
        valid_count += parser->check((struct span){exact, input.size});
        free(exact);
    }
    buffer_free(&input);
    assert_in_range(valid_count, 1, rounds(ROUNDS) - 1);
}

TEST(properties_with_a_second_word_of_flags_are_unreadable)
{
    static const char frame[] = "\2\0\1\0\0\0\20\0\74\0\0\0\0\0\0\0\0\0\0\0\1\377\376\316";
    const struct parser *parser = parsers;
    while (strcmp(parser->name, "frames") != 0)
        parser++;
    assert_false(parser->check((struct span){frame, sizeof frame - 1}));
}

SUITE(test_parsers)
{
    struct CMUnitTest tests[PARSER_COUNT + 1] = {
        [PARSER_COUNT] = cmocka_unit_test(properties_with_a_second_word_of_flags_are_unreadable),
    };
    for (size_t i = 0; i < PARSER_COUNT; i++)
        tests[i] = (struct CMUnitTest){parsers[i].name, holds_its_properties,
                                       .initial_state = (void *)&parsers[i]};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
