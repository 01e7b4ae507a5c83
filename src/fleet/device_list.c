#include "fleet/device_list.h"

#include "base/text.h"
#include "base/units.h"
#include "fleet/device_sheet.h"
#include "platform/file.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char blanks[] = " \t";

static const char *find_fault(const char *id)
{
    if (!text_is_plain(span_of(id)))
        return "an id is UTF-8 with no control characters";
    if (strpbrk(id, " ,;\"") || strstr(id, "\u00A0"))
        return "a line has one id, with no spaces, commas, semicolons or quotes (a CSV file starts "
               "with a row that has the column id)";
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
            devices->items[devices->count++] = (struct listed_device){.id = id, .groups = ""};
    }
    return true;
}

static const char *find_fault_in_row(const struct listed_device *device)
{
    if (strpbrk(device->id, " ,;\"") || strstr(device->id, "\u00A0"))
        return "an id has no spaces, commas, semicolons or quotes";
    if (strlen(device->groups) > MESSAGE_MAX_GROUPS_BYTES)
        return "the names of a device's groups are at most 4096 bytes together";
    if (strpbrk(device->groups, "*#\"") || strstr(device->groups, "\u00A0"))
        return "a group's name has no *, #, quotes or no-break spaces";
    for (struct span rest = span_of(device->groups); rest.size;) {
        struct span name = span_cut(&rest, '\n');
        if (!text_is_plain(name) || name.size > MESSAGE_MAX_NAME_BYTES)
            return "a group's name is at most 255 bytes of UTF-8; save the file as CSV UTF-8";
    }
    return find_fault(device->id);
}

static bool read_rows(struct device_list *devices, struct device_sheet *sheet, const char *path,
                      struct error *error)
{
    devices->has_groups = sheet->groups_column >= 0;
    while (*sheet->csv.rest) {
        struct listed_device device;
        const char *fault = device_sheet_read_row(sheet, &device);
        if (!fault)
            fault = find_fault_in_row(&device);
        if (fault)
            return FAIL(error, ERROR_BAD_DATA, "%s:%u: %s", path, sheet->row_line, fault);
        if (*device.id)
            devices->items[devices->count++] = device;
    }
    return true;
}

static bool read_devices(struct device_list *devices, const char *path, struct error *error)
{
    struct buffer *text = &devices->text;
    char *start = text->data + (text->size - text_without_bom(buffer_span(text)).size);
    struct device_sheet sheet;
    if (TARRY_WITH_GROUPS && device_sheet_open(&sheet, start, path))
        return read_rows(devices, &sheet, path, error);
    return read_lines(devices, path, error);
}

/* Sorts the dot before every other character, so that "a.b" comes right after "a", and before
 * "a-b". */
static int compare_ids(const void *left, const void *right)
{
    const unsigned char *one = (const unsigned char *)((const struct listed_device *)left)->id;
    const unsigned char *other = (const unsigned char *)((const struct listed_device *)right)->id;
    while (*one && *one == *other) {
        one++;
        other++;
    }
    return (*one == '.' ? 1 : *one) - (*other == '.' ? 1 : *other);
}

static bool check_apart(struct device_list *devices, const char *path, struct error *error)
{
    qsort(devices->items, devices->count, sizeof *devices->items, compare_ids);
    for (size_t i = 1; i < devices->count; i++) {
        const char *earlier = devices->items[i - 1].id;
        const char *id = devices->items[i].id;
        if (strcmp(earlier, id) == 0)
            return FAIL(error, ERROR_BAD_DATA, "%s lists %s twice", path, id);
        if (span_starts_with(span_of(id), earlier) && id[strlen(earlier)] == '.')
            return FAIL(error, ERROR_BAD_DATA,
                        "%s: the device %s could publish with the keys of %s", path, earlier, id);
    }
    return true;
}

static bool check_groups(const struct device_list *devices, const char *path, struct error *error)
{
    for (size_t i = 0; i < devices->count; i++) {
        for (struct span rest = span_of(devices->items[i].groups); rest.size;) {
            char name[MESSAGE_MAX_NAME_BYTES + 1];
            struct span group = span_cut(&rest, '\n');
            snprintf(name, sizeof name, "%.*s", SPAN_ARGS(group));
            if (bsearch(&(struct listed_device){.id = name}, devices->items, devices->count,
                        sizeof *devices->items, compare_ids))
                return FAIL(error, ERROR_BAD_DATA,
                            "%s: %s is a device, so a group of that name would get its commands",
                            path, name);
        }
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
    devices->items = calloc(text->size / 2 + 1, sizeof *devices->items);
    if (!devices->items)
        return FAIL_MEMORY(error);
    if (!read_devices(devices, path, error))
        return false;
    if (!devices->count)
        return FAIL(error, ERROR_BAD_DATA, "%s lists no device", path);
    if (!check_apart(devices, path, error))
        return false;
    return !TARRY_WITH_GROUPS || check_groups(devices, path, error);
}

void device_list_free(struct device_list *devices)
{
    free(devices->items);
    buffer_free(&devices->text);
}

bool listed_device_has_key(const struct listed_device *device, struct span key)
{
    return span_is(key, device->id) || span_has_line(span_of(device->groups), key);
}

bool device_list_has_key(const struct device_list *devices, struct span key)
{
    for (size_t i = 0; i < devices->count; i++)
        if (listed_device_has_key(&devices->items[i], key))
            return true;
    return false;
}

bool device_list_configure(const struct config *shared, const char *id, struct config *device,
                           struct error *error)
{
    if (!config_copy_for_id(device, shared, id, error))
        return FAIL_WITHIN(error, "the device %.60s", id);
    return true;
}
