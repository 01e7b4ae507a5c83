#include "schedule/sensor_number.h"

#include <ctype.h>

enum {
    /* A 64-bit float holds every whole number of this many digits. A longer one is likely to be a
     * serial number, in which each digit counts. */
    MOST_WHOLE_DIGITS = 15,
    /* The powers of ten that a 64-bit float covers completely, at its full precision. */
    LARGEST_POWER = 307,
};

static bool take_byte(struct span *text, char wanted)
{
    if (!text->size || text->data[0] != wanted)
        return false;
    *text = span_after(*text, 1);
    return true;
}

/* Returns whether the sign was a minus. */
static bool take_sign(struct span *text)
{
    if (take_byte(text, '+'))
        return false;
    return take_byte(text, '-');
}

static struct span take_digits(struct span *text)
{
    size_t count = 0;
    while (count < text->size && isdigit((unsigned char)text->data[count]))
        count++;
    struct span digits = span_at_most(*text, count);
    *text = span_after(*text, count);
    return digits;
}

static struct span without_leading_zeros(struct span digits)
{
    while (digits.size && digits.data[0] == '0')
        digits = span_after(digits, 1);
    return digits;
}

static bool read_exponent(struct span text, int64_t *exponent)
{
    *exponent = 0;
    if (!text.size)
        return true;
    if (tolower((unsigned char)text.data[0]) != 'e')
        return false;
    text = span_after(text, 1);
    bool is_negative = take_sign(&text);
    if (!span_to_number(text, exponent))
        return false;
    if (is_negative)
        *exponent = -*exponent;
    return true;
}

/* Returns the power of ten of the first digit that is not 0: 2 for 123, and -2 for 0.012. */
static int64_t leading_power(const struct sensor_number *number)
{
    if (number->whole.size)
        return (int64_t)number->whole.size - 1;
    size_t zeros = number->fraction.size - without_leading_zeros(number->fraction).size;
    return -(int64_t)zeros - 1;
}

bool sensor_number_read(struct span text, struct sensor_number *number)
{
    *number = (struct sensor_number){.is_negative = take_sign(&text)};
    struct span whole = take_digits(&text);
    if (take_byte(&text, '.'))
        number->fraction = take_digits(&text);
    else if (whole.size > MOST_WHOLE_DIGITS)
        return false;
    if (!whole.size && !number->fraction.size)
        return false;
    number->whole = without_leading_zeros(whole);
    number->exponent = text;

    int64_t exponent;
    if (!read_exponent(text, &exponent))
        return false;
    int64_t power = leading_power(number);
    return exponent >= -LARGEST_POWER - power && exponent <= LARGEST_POWER - power;
}

void sensor_number_write(const struct sensor_number *number, struct buffer *out)
{
    if (number->is_negative)
        buffer_add_byte(out, '-');
    buffer_add(out, number->whole.size ? number->whole : span_of("0"));
    if (number->fraction.size) {
        buffer_add_byte(out, '.');
        buffer_add(out, number->fraction);
    }
    buffer_add(out, number->exponent);
}
