#include "base/text.h"

#include <ctype.h>
#include <stdlib.h>

/* The size of the printable UTF-8 character that `text` starts with, or 0. */
static size_t plain_character_size(struct span text)
{
    static const uint32_t smallest[] = {0, 0x20, 0xA0, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text.data;
    if (bytes[0] < 0x80)
        return bytes[0] >= 0x20 && bytes[0] != 0x7F;

    size_t size = 0;
    while (size < 5 && (bytes[0] & (0x80U >> size)))
        size++;
    if (size < 2 || size > 4 || size > text.size)
        return 0;
    uint32_t point = bytes[0] & (0x7FU >> size);
    for (size_t i = 1; i < size; i++) {
        if ((bytes[i] & 0xC0) != 0x80)
            return 0;
        point = point << 6 | (bytes[i] & 0x3FU);
    }
    bool surrogate = point >= 0xD800 && point <= 0xDFFF;
    return point >= smallest[size] && point <= 0x10FFFF && !surrogate ? size : 0;
}

bool text_is_plain(struct span text)
{
    while (text.size) {
        size_t size = plain_character_size(text);
        if (!size)
            return false;
        text = span_after(text, size);
    }
    return true;
}

void text_add_printable(struct buffer *out, struct span bytes)
{
    while (bytes.size) {
        size_t size = plain_character_size(bytes);
        if (size)
            buffer_add(out, span_at_most(bytes, size));
        else
            buffer_printf(out, "\\x%02x", (unsigned char)bytes.data[0]);
        bytes = span_after(bytes, size ? size : 1);
    }
}

void text_add_json(struct buffer *out, struct span bytes)
{
    buffer_add_byte(out, '"');
    while (bytes.size) {
        unsigned char first = (unsigned char)bytes.data[0];
        size_t size = plain_character_size(bytes);
        if (first == '"' || first == '\\')
            buffer_add_byte(out, '\\');
        if (size)
            buffer_add(out, span_at_most(bytes, size));
        else
            buffer_printf(out, "\\u%04x", first < 0x80 ? first : 0xFFFDU);
        bytes = span_after(bytes, size ? size : 1);
    }
    buffer_add_byte(out, '"');
}

void text_add_percent_encoded(struct buffer *out, struct span bytes)
{
    while (bytes.size) {
        size_t size = 0;
        while (size < bytes.size && (unsigned char)bytes.data[size] > ' ' &&
               bytes.data[size] != '%')
            size++;
        if (size)
            buffer_add(out, span_at_most(bytes, size));
        else
            buffer_printf(out, "%%%02X", (unsigned char)bytes.data[0]);
        bytes = span_after(bytes, size ? size : 1);
    }
}

bool text_percent_decode(struct span encoded, char *out, size_t *size)
{
    *size = 0;
    for (size_t i = 0; i < encoded.size; i++) {
        char byte = encoded.data[i];
        if (byte == '%') {
            if (encoded.size - i < 3)
                return false;
            char digits[] = {encoded.data[i + 1], encoded.data[i + 2], '\0'};
            if (!isxdigit((unsigned char)digits[0]) || !isxdigit((unsigned char)digits[1]))
                return false;
            byte = (char)strtoul(digits, NULL, 16);
            i += 2;
        }
        if (byte == '\0')
            return false;
        out[(*size)++] = byte;
    }
    return true;
}

bool text_is_utf16(struct span start)
{
    if (span_starts_with(start, "\xFF\xFE") || span_starts_with(start, "\xFE\xFF"))
        return true;
    if (start.size < 8)
        return false;
    for (size_t i = 0; i < 8; i++) {
        bool padding = i % 2 == (start.data[0] != '\0');
        unsigned char byte = (unsigned char)start.data[i];
        if (padding ? byte != 0 : !isprint(byte) && !isspace(byte))
            return false;
    }
    return true;
}

struct span text_without_bom(struct span start)
{
    return span_after(start, span_starts_with(start, "\xEF\xBB\xBF") ? 3 : 0);
}
