/* Tagged fields, and then a body: the payload of every record. See docs/storage-format.md. */
#ifndef TARRY_BASE_FIELDS_H
#define TARRY_BASE_FIELDS_H

#include "base/buffer.h"

enum {
    FIELDS_MAX_TAG = 20,
};

/* Both leave out a value that is empty or 0. Tags start at 1. */
void fields_add_text(struct buffer *out, unsigned tag, struct span text);
void fields_add_number(struct buffer *out, unsigned tag, uint64_t number);
/* The body follows this. */
void fields_add_end(struct buffer *out);

/* Points into the record. A field that was left out has no data. */
struct fields {
    struct span values[FIELDS_MAX_TAG + 1];
    struct span body;
    bool is_broken;
};

/* Passes over tags that it does not know. */
void fields_read(struct fields *fields, struct span record);
/* A number of more than `size` bytes breaks the record. */
uint64_t fields_number(struct fields *fields, unsigned tag, size_t size);
/* Six bytes hold 8,900 years, and keep every sum of times from overflowing. */
int64_t fields_time_ms(struct fields *fields, unsigned tag);

#endif
