/* The fixed bytes that start each record in a segment. See docs/storage-format.md. */
#ifndef TARRY_STORE_RECORD_HEAD_H
#define TARRY_STORE_RECORD_HEAD_H

#include "store/segment.h"

enum {
    HEAD_CRC_AT = 0,
    HEAD_SIZE_AT = 4, /* the checksum covers everything from here on */
    HEAD_ORDINAL_AT = 8,
    HEAD_SERIAL_AT = 12,
};

/* Returns the payload's size if the search could accept a record that has this head and starts at
 * `search->offset`, and otherwise 0. */
uint32_t record_head_payload_bytes(const char *head, const struct segment_search *search);
/* Whether the head has that checksum, or its inverse, which makes the record a tombstone. */
bool record_head_has_checksum(const char *head, uint32_t crc);

#endif
