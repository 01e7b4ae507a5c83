#include "store/record_head.h"

#include "base/binary.h"

uint32_t record_head_payload_bytes(const char *head, const struct segment_search *search)
{
    uint32_t ordinal = (uint32_t)binary_get(head + HEAD_ORDINAL_AT, 4);
    /* The file has to have room for all the records that would come before this one. */
    if (ordinal > search->offset / SEGMENT_RECORD_HEAD_BYTES || (!ordinal && search->offset))
        return 0;
    uint64_t index = search->segment.first_index + ordinal;
    if (index < search->index || index >= search->index_limit)
        return 0;
    uint32_t size = (uint32_t)binary_get(head + HEAD_SIZE_AT, 4);
    return search->size_limit && size >= search->size_limit ? 0 : size;
}

bool record_head_has_checksum(const char *head, uint32_t crc)
{
    uint32_t stored = (uint32_t)binary_get(head + HEAD_CRC_AT, 4);
    return stored == crc || stored == ~crc;
}
