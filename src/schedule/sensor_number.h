/* Recognises decimal numbers as sensors print them, such as +12.50, 007, .5 or 1E3, and writes them
 * so that JSON, CSV and line protocol all accept them. It works on the digits, and rounds nothing.
 */
#ifndef TARRY_SCHEDULE_SENSOR_NUMBER_H
#define TARRY_SCHEDULE_SENSOR_NUMBER_H

#include "base/buffer.h"

/* The spans point into the text that was read. */
struct sensor_number {
    bool is_negative;
    struct span whole;    /* the digits before the point, without leading zeros */
    struct span fraction; /* the digits after the point */
    struct span exponent; /* with its letter, as in e-3. Empty if there is none */
};

/* Fails unless all of `text` is a number. It also fails for one that a consumer's 64-bit float
 * would spoil: one out of its range, or one with over 15 digits and no point. */
bool sensor_number_read(struct span text, struct sensor_number *number);
void sensor_number_write(const struct sensor_number *number, struct buffer *out);

#endif
