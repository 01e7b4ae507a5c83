#include "base/text.h"

#include <ctype.h>
#include <stdlib.h>

/* Returns the size of the UTF-8 character that `text` starts with, or 0 if there is none. */
static size_t character_size(struct span text)
{
    /* For each size, lower code points are overlong encodings. */
    static const uint32_t smallest[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    const unsigned char *bytes = (const unsigned char *)text.data;
    if (bytes[0] < 0x80)
        return 1;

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
    bool is_surrogate = point >= 0xD800 && point <= 0xDFFF;
    if (point < smallest[size] || point > 0x10FFFF || is_surrogate)
        return 0;
    return size;
}

/* The same, but a control character counts as none. */
static size_t plain_character_size(struct span text)
{
    const unsigned char *bytes = (const unsigned char *)text.data;
    size_t size = character_size(text);
    bool is_control =
        bytes[0] < 0x20 || bytes[0] == 0x7F || (size == 2 && bytes[0] == 0xC2 && bytes[1] < 0xA0);
    return is_control ? 0 : size;
}

bool text_is_utf8(struct span text)
{
    while (text.size) {
        size_t size = character_size(text);
        if (!size)
            return false;
        text = span_after(text, size);
    }
    return true;
}

bool text_is_plain(struct span text)
{
    /* Nearly every name is all ASCII. */
    while (text.size && *text.data >= ' ' && *text.data <= '~') {
        text.data++;
        text.size--;
    }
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

size_t text_add_json_character(struct buffer *out, struct span bytes)
{
    size_t size = character_size(bytes);
    if (!size) {
        buffer_add_text(out, "\\ufffd");
        return 1;
    }
    if (bytes.data[0] == '"' || bytes.data[0] == '\\')
        buffer_add_byte(out, '\\');
    if (plain_character_size(bytes))
        buffer_add(out, span_at_most(bytes, size));
    else /* The last byte of a control character is its code point. */
        buffer_printf(out, "\\u%04x", (unsigned char)bytes.data[size - 1]);
    return size;
}

void text_add_json(struct buffer *out, struct span bytes)
{
    buffer_add_byte(out, '"');
    while (bytes.size)
        bytes = span_after(bytes, text_add_json_character(out, bytes));
    buffer_add_byte(out, '"');
}

size_t text_add_base64_group(struct buffer *out, struct span bytes)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    size_t size = span_at_most(bytes, 3).size;
    uint32_t bits = 0;
    for (size_t i = 0; i < size; i++)
        bits |= (uint32_t)(unsigned char)bytes.data[i] << (16 - 8 * i);
    for (size_t i = 0; i < 4; i++)
        buffer_add_byte(out, i <= size ? digits[bits >> (18 - 6 * i) & 0x3F] : '=');
    return size;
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
    size_t count = 0;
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
        out[count++] = byte;
    }
    *size = count;
    return true;
}

bool text_is_utf16(struct span start)
{
    if (span_starts_with(start, "\xFF\xFE") || span_starts_with(start, "\xFE\xFF"))
        return true;
    if (start.size < 8)
        return false;
    /* With no mark, look for four ASCII characters that are each paired with a zero byte. */
    bool is_big_endian = start.data[0] == '\0';
    for (size_t i = 0; i < 8; i += 2) {
        unsigned char high = (unsigned char)start.data[is_big_endian ? i : i + 1];
        unsigned char low = (unsigned char)start.data[is_big_endian ? i + 1 : i];
        if (high != 0 || (!isprint(low) && !isspace(low)))
            return false;
    }
    return true;
}

struct span text_without_bom(struct span start)
{
    return span_after(start, span_starts_with(start, "\xEF\xBB\xBF") ? 3 : 0);
}
