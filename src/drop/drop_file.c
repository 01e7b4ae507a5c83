#include "drop/drop_file.h"

#include "base/binary.h"
#include "platform/disk.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SUFFIX ".msg"

/* Where each part of TURN-COUNT+END SPAN IMPORTED FILLER.msg starts. The first release has a dash
 * in place of the plus, and random characters after it, and it reads neither. */
enum {
    COUNT_AT = 13,
    PLUS_AT = 19,
    END_AT = 20,
    SPAN_AT = 25,
    IMPORTED_AT = 29,
    TRIED_AT = 33,  /* the part of the filler for which each value is tried */
    SOLVED_AT = 36, /* the part that then follows from the salt */
    SUFFIX_AT = 40,
};

/* No capitals, since a file system may not tell them apart. */
static const char filler_alphabet[] = "0123456789abcdefghijklmnopqrstuvwxyz-_";

static uint32_t read_number(const char *name, size_t start, size_t end, int base)
{
    char digits[8] = "";
    memcpy(digits, name + start, end - start);
    return *digits == '-' ? 0 : (uint32_t)strtoul(digits, NULL, base);
}

bool drop_file_parse(const char *name, struct drop_file *file)
{
    if (strlen(name) != DROP_NAME_BYTES || strcmp(name + SUFFIX_AT, SUFFIX) != 0 ||
        strspn(name, "0123456789") != COUNT_AT - 1)
        return false;
    *file = (struct drop_file){
        .turn = strtoull(name, NULL, 10),
        .salt = binary_crc32(0, span_of(name)),
        .count = read_number(name, COUNT_AT, PLUS_AT, 10),
    };
    memcpy(file->name, name, sizeof file->name);
    if (name[PLUS_AT] == '+') {
        file->end_offset = read_number(name, END_AT, SPAN_AT, 16);
        file->turn_span = read_number(name, SPAN_AT, IMPORTED_AT, 16);
        file->imported_count = read_number(name, IMPORTED_AT, TRIED_AT, 16);
    }
    if (file->imported_count > file->count)
        file->imported_count = file->count;
    return true;
}

int drop_file_compare(const struct drop_file *left, const struct drop_file *right)
{
    if (left->turn != right->turn)
        return left->turn < right->turn ? -1 : 1;
    return (left->salt > right->salt) - (left->salt < right->salt);
}

static bool is_filler(const char *text, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if (!memchr(filler_alphabet, text[i], sizeof filler_alphabet - 1))
            return false;
    return true;
}

/* Exactly one value of any four bytes gives a text a wanted CRC-32. About one try in 2,000 makes
 * those four fit for a name, and there are 54,872 to try. */
static bool choose_filler(char *name, uint32_t salt)
{
    const size_t base = sizeof filler_alphabet - 1;
    const uint32_t start_crc = binary_crc32(0, (struct span){name, TRIED_AT});
    /* Four bytes act as if they were XORed into the CRC before them, and were then zeros. */
    const uint32_t wanted_crc = binary_crc32_undo(salt, (struct span){"\0\0\0\0" SUFFIX, 8});
    for (size_t number = 0; number < base * base * base; number++) {
        name[TRIED_AT] = filler_alphabet[number % base];
        name[TRIED_AT + 1] = filler_alphabet[number / base % base];
        name[TRIED_AT + 2] = filler_alphabet[number / base / base];
        uint32_t crc = binary_crc32(start_crc, (struct span){name + TRIED_AT, 3});
        binary_put(name + SOLVED_AT, 4, crc ^ wanted_crc);
        if (is_filler(name + SOLVED_AT, 4))
            return true;
    }
    return false;
}

bool drop_file_rename(int folder, const char *from, struct drop_file *file)
{
    char name[2 * DROP_NAME_BYTES];
    int size = snprintf(
        name, sizeof name,
        "%012" PRIu64 "-%06" PRIu32 "+%05" PRIx32 "%04" PRIx32 "%04" PRIx32 "_______" SUFFIX,
        file->turn, file->count, file->end_offset, file->turn_span, file->imported_count);
    if (size != DROP_NAME_BYTES || !choose_filler(name, file->salt)) {
        errno = ENAMETOOLONG;
        return false;
    }
    if (!disk_rename(folder, from, name))
        return false;
    memcpy(file->name, name, sizeof file->name);
    return true;
}

bool drop_file_remove(int folder, const struct drop_file *file)
{
    if (disk_remove(folder, file->name))
        return true;
    if (errno != EISDIR)
        return false;
    /* A folder that has such a name is only put out of the way. */
    return disk_rename(folder, file->name, file->name + COUNT_AT);
}
