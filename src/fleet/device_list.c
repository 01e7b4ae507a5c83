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
    return strlen(id) > MESSAGE_MAX_NAME_BYTES ? "an id is at most 255 bytes" : NULL;
}

/* Cuts off the comment and the blanks, in place. */
static char *trim(char *line)
{
    line += strlen(line) - text_without_bom(span_of(line)).size;
    line += strspn(line, blanks);
    char *end = line;
    for (char *at = line; *at && !(strchr("#;", *at) && (at == line || strchr(blanks, at[-1])));
         at++)
        end = strchr(blanks, *at) ? end : at + 1;
    *end = '\0';
    return line;
}

static bool read_lines(struct device_list *devices, const char *path, struct error *error)
{
    char *rest = devices->text.data;
    for (unsigned number = 1; *rest; number++) {
        char *line = rest;
        rest += strcspn(rest, "\r\n");
        size_t ending_bytes =
            span_starts_with((struct span){rest, *rest ? 2 : 0}, "\r\n") ? 2 : *rest != '\0';
        *rest = '\0';
        rest += ending_bytes;
        char *id = trim(line);
        if (find_fault(id))
            return FAIL(error, ERROR_BAD_DATA, "%s:%u: %s", path, number, find_fault(id));
        if (*id)
            devices->ids[devices->count++] = id;
    }
    return devices->count || FAIL(error, ERROR_BAD_DATA, "%s lists no device", path);
}

/* With the dot first, so that "a.b" comes right after "a", and before "a-b". */
static int compare_ids(const void *left, const void *right)
{
    const unsigned char *one = *(const unsigned char *const *)left;
    const unsigned char *other = *(const unsigned char *const *)right;
    for (; *one && *one == *other; other++)
        one++;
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
    return (devices->ids || FAIL_MEMORY(error)) && read_lines(devices, path, error) &&
           check_apart(devices, path, error);
}

void device_list_free(struct device_list *devices)
{
    free(devices->ids);
    buffer_free(&devices->text);
}

bool device_list_configure(const struct config *shared, const char *id, struct config *device,
                           struct error *error)
{
    *device = *shared;
    device->allocations = NULL;
    device->id = id;
    return config_identify(device, id, error) || FAIL_WITHIN(error, "the device %.60s", id);
}
