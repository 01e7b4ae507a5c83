#include "config/decimal.h"

#include <ctype.h>

#define FRACTION_ONE INT64_C(1000000000000000000)

enum {
    PLACES = 18,
    MAX_EXPONENT = 999,
};

static struct decimal subtract(struct decimal from, struct decimal amount)
{
    struct decimal rest = {
        .whole = from.whole - amount.whole,
        .fraction = from.fraction - amount.fraction,
    };
    if (rest.fraction < 0) {
        rest.fraction += FRACTION_ONE;
        rest.whole--;
    }
    return rest;
}

/* Moves past a sign, if there is one, and returns whether it is a minus. */
static bool take_sign(struct span *text)
{
    bool is_minus = span_starts_with(*text, "-");
    if (is_minus || span_starts_with(*text, "+"))
        *text = span_after(*text, 1);
    return is_minus;
}

static struct span take_digits(struct span *text)
{
    struct span digits = {text->data, 0};
    while (digits.size < text->size && isdigit((unsigned char)text->data[digits.size]))
        digits.size++;
    *text = span_after(*text, digits.size);
    return digits;
}

/* Reads all that follows the digits, which may be nothing. */
static bool read_exponent(struct span text, int64_t *exponent)
{
    *exponent = 0;
    if (!text.size)
        return true;
    if (text.data[0] != 'e' && text.data[0] != 'E')
        return false;
    text = span_after(text, 1);
    bool is_negative = take_sign(&text);
    if (!span_to_number(text, exponent) || *exponent > MAX_EXPONENT)
        return false;
    if (is_negative)
        *exponent = -*exponent;
    return true;
}

/* The first of the digits stands for ten to that power. */
static bool add_digits(struct decimal *number, struct span digits, int64_t power)
{
    for (size_t i = 0; i < digits.size && power >= -PLACES; i++, power--) {
        int64_t worth = digits.data[i] - '0';
        if (!worth)
            continue;
        if (power >= PLACES)
            return false;
        for (int64_t zeros = power < 0 ? power + PLACES : power; zeros > 0; zeros--)
            worth *= 10;
        if (power < 0)
            number->fraction += worth;
        else
            number->whole += worth;
    }
    return true;
}

bool decimal_parse(struct span text, struct decimal *number)
{
    bool is_negative = take_sign(&text);
    struct span before_point = take_digits(&text);
    if (span_starts_with(text, "."))
        text = span_after(text, 1);
    struct span after_point = take_digits(&text);
    int64_t exponent;
    if ((!before_point.size && !after_point.size) || !read_exponent(text, &exponent))
        return false;

    *number = (struct decimal){0};
    if (!add_digits(number, before_point, exponent + (int64_t)before_point.size - 1) ||
        !add_digits(number, after_point, exponent - 1))
        return false;
    if (is_negative)
        *number = subtract((struct decimal){0}, *number);
    return true;
}

bool decimal_is_less(struct decimal one, struct decimal other)
{
    return subtract(one, other).whole < 0;
}

struct decimal decimal_distance(struct decimal one, struct decimal other)
{
    return decimal_is_less(one, other) ? subtract(other, one) : subtract(one, other);
}
