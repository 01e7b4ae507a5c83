#include "fleet/device_list.h"

#include "base/text.h"
#include "base/units.h"
#include "platform/file.h"

#include <stdlib.h>
#include <string.h>

static const char blanks[] = " \t";

static const char *find_fault(const char *id)
{
    if (!text_is_plain(span_of(id)))
        return "an id is UTF-8 with no control characters";
    if (strpbrk(id, " ,;\"") || strstr(id, "\u00A0"))
        return "a line has one id, with no spaces, commas, semicolons or quotes";
    if (strpbrk(id, "*#"))
        return "an id with * or # would take other devices' commands";
    if (strlen(id) > MESSAGE_MAX_NAME_BYTES)
        return "an id is at most 255 bytes";
    return NULL;
}

/* Cuts off the comment and the blanks, in place. */
static char *trim(char *line)
{
    line += strlen(line) - text_without_bom(span_of(line)).size;
    line += strspn(line, blanks);
    char *end = line;
    for (char *at = line; *at; at++) {
        bool starts_word = at == line || strchr(blanks, at[-1]);
        if (starts_word && strchr("#;", *at))
            break;
        if (!strchr(blanks, *at))
            end = at + 1;
    }
    *end = '\0';
    return line;
}

/* Takes the next line off `*rest`, whether it ends in LF, CRLF or CR, and ends it with a NUL. */
static char *take_line(char **rest)
{
    char *line = *rest;
    char *end = line + strcspn(line, "\r\n");
    if (end[0] == '\r' && end[1] == '\n')
        *rest = end + 2;
    else if (end[0] != '\0')
        *rest = end + 1;
    else
        *rest = end;
    *end = '\0';
    return line;
}

static bool read_lines(struct device_list *devices, const char *path, struct error *error)
{
    char *rest = devices->text.data;
    for (unsigned number = 1; *rest; number++) {
        char *id = trim(take_line(&rest));
        const char *fault = find_fault(id);
        if (fault)
            return FAIL(error, ERROR_BAD_DATA, "%s:%u: %s", path, number, fault);
        if (*id)
            devices->ids[devices->count++] = id;
    }
    if (!devices->count)
        return FAIL(error, ERROR_BAD_DATA, "%s lists no device", path);
    return true;
}

/* Sorts the dot before every other character, so that "a.b" comes right after "a", and before
 * "a-b". */
static int compare_ids(const void *left, const void *right)
{
    const unsigned char *one = *(const unsigned char *const *)left;
    const unsigned char *other = *(const unsigned char *const *)right;
    while (*one && *one == *other) {
        one++;
        other++;
    }
    return (*one == '.' ? 1 : *one) - (*other == '.' ? 1 : *other);
}

static bool check_apart(struct device_list *devices, const char *path, struct error *error)
{
    qsort(devices->ids, devices->count, sizeof *devices->ids, compare_ids);
    for (size_t i = 1; i < devices->count; i++) {
        const char *earlier = devices->ids[i - 1];
        const char *id = devices->ids[i];
        if (strcmp(earlier, id) == 0)
            return FAIL(error, ERROR_BAD_DATA, "%s lists %s twice", path, id);
        if (span_starts_with(span_of(id), earlier) && id[strlen(earlier)] == '.')
            return FAIL(error, ERROR_BAD_DATA,
                        "%s: the device %s could publish with the keys of %s", path, earlier, id);
    }
    return true;
}

bool device_list_load(struct device_list *devices, const char *path, struct error *error)
{
    struct buffer *text = &devices->text;
    if (!file_read(path, 64 * MIB, text))
        return FAIL_ERRNO(error, ERROR_NO_INPUT, "cannot read the devices %s", path);
    if (text_is_utf16(buffer_span(text)))
        return FAIL(error, ERROR_BAD_DATA, "%s is saved as UTF-16; save it as UTF-8", path);
    if (strlen(text->data) < text->size)
        return FAIL(error, ERROR_BAD_DATA, "%s has a NUL byte; save it as UTF-8 text", path);
    devices->ids = calloc(text->size / 2 + 1, sizeof *devices->ids);
    if (!devices->ids)
        return FAIL_MEMORY(error);
    if (!read_lines(devices, path, error))
        return false;
    return check_apart(devices, path, error);
}

void device_list_free(struct device_list *devices)
{
    free(devices->ids);
    buffer_free(&devices->text);
}

bool device_list_configure(const struct config *shared, const char *id, struct config *device,
                           struct error *error)
{
    if (!config_copy_for_id(device, shared, id, error))
        return FAIL_WITHIN(error, "the device %.60s", id);
    return true;
}
