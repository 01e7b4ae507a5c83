/* Writes and reads the payload of a stored record: a list of fields, each with a numeric tag, and
 * then a body. See docs/storage-format.md. */
#ifndef TARRY_BASE_FIELDS_H
#define TARRY_BASE_FIELDS_H

#include "base/buffer.h"

enum {
    FIELDS_MAX_TAG = 23,
    FIELDS_MAX_NUMBER_BYTES = 10, /* with the tag and the size */
};

/* These add one field, unless its value is empty or 0. Tags start at 1. */
void fields_add_text(struct buffer *out, unsigned tag, struct span text);
void fields_add_number(struct buffer *out, unsigned tag, uint64_t number);
/* Ends the list of fields. The caller adds the body after it. */
void fields_add_end(struct buffer *out);

/* A record that has been read. The spans point into the record. A field that was left out has NULL
 * as its data. */
struct fields {
    struct span values[FIELDS_MAX_TAG + 1];
    struct span body;
    bool is_broken;
};

/* Splits a record into its fields and its body. Tags above FIELDS_MAX_TAG are skipped. */
void fields_read(struct fields *fields, struct span record);
/* Returns a field as a number. If the field has more than `size` bytes, it sets `is_broken`. */
uint64_t fields_number(struct fields *fields, unsigned tag, size_t size);
/* Returns a field as a time of at most six bytes. That holds 8,900 years, and is small enough that
 * no sum of times can overflow. */
int64_t fields_time_ms(struct fields *fields, unsigned tag);

#endif
