#include "fleet/device_sheet.h"

#include "config/words.h"
#include "runtime/report.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

enum {
    MAX_HEADER_BYTES = 16384,
};

/* Skips empty rows, comments, and the line with which Excel names its delimiter. */
static void skip_to_header(struct csv *csv)
{
    for (;;) {
        char *start = csv->rest + strspn(csv->rest, " \t,;\"");
        size_t size = strcspn(start, "\r\n");
        /* A column of row numbers is often called #. */
        bool is_comment = (*start == '#' && !strspn(start + 1, ",;\t\"")) ||
                          (*csv->rest == ';' && csv->rest[1] == ' ');
        if (!start[size] || (size && !is_comment && strncasecmp(start, "sep=", 4) != 0))
            return;
        csv->rest = start + size + (strncmp(start + size, "\r\n", 2) == 0 ? 2 : 1);
        csv->line++;
    }
}

/* Returns whether a column has a name such as `group`, and is probably meant to be `groups`. */
static bool read_header(struct device_sheet *sheet)
{
    bool has_near_miss = false;
    sheet->id_column = sheet->groups_column = -1;
    sheet->column_count = 0;
    do {
        const char *name = csv_take_cell(&sheet->csv);
        if (strcasecmp(name, "id") == 0 && sheet->id_column < 0)
            sheet->id_column = sheet->column_count;
        else if (strcasecmp(name, "groups") == 0 && sheet->groups_column < 0)
            sheet->groups_column = sheet->column_count;
        else if (words_is_likely_typo(span_of(name), span_of("groups")))
            has_near_miss = true;
        sheet->column_count++;
    } while (!sheet->csv.is_row_over);
    return has_near_miss && sheet->groups_column < 0;
}

/* In a plain list, the line `id` is a device of that name, and a comment may follow it. */
static bool may_be_plain_list(const char *line, const char *path)
{
    const char *extension = strrchr(path, '.');
    if (extension && strcasecmp(extension, ".csv") == 0)
        return false;
    line += strspn(line, " \t");
    if (strncasecmp(line, "id", 2) != 0)
        return false;
    size_t blank_count = strspn(line + 2, " \t");
    return strchr(blank_count ? "#;\r\n" : "\r\n", line[2 + blank_count]) != NULL;
}

bool device_sheet_open(struct device_sheet *sheet, char *text, const char *path)
{
    struct csv start = {.line = 1};
    start.rest = text;
    skip_to_header(&start);
    for (const char *delimiter = ",;\t"; *delimiter; delimiter++) {
        /* Reading changes the text, so each try gets a copy. */
        char header[MAX_HEADER_BYTES];
        snprintf(header, sizeof header, "%s", start.rest);
        sheet->csv = (struct csv){.rest = header, .delimiter = *delimiter, .line = start.line};
        bool has_near_miss = read_header(sheet);
        if (sheet->id_column < 0)
            continue;
        if (sheet->groups_column < 0 && may_be_plain_list(start.rest, path))
            return false;
        if (has_near_miss)
            report("warning: %s: no group is read, since no column is called exactly groups", path);
        sheet->csv.rest = start.rest + (sheet->csv.rest - header);
        return true;
    }
    return false;
}

/* Puts each name of the cell on a line of its own. */
static void split_groups(char *cell)
{
    static const char separators[] = " \t\n,;|";
    char *out = cell;
    for (const char *name = cell + strspn(cell, separators); *name;) {
        size_t size = strcspn(name, separators);
        const char *next = name + size + strspn(name + size, separators);
        memmove(out, name, size);
        out += size;
        if (*next)
            *out++ = '\n';
        name = next;
    }
    *out = '\0';
}

const char *device_sheet_read_row(struct device_sheet *sheet, struct listed_device *device)
{
    struct csv *csv = &sheet->csv;
    bool is_comment = csv->rest[strspn(csv->rest, " ")] == '#' && sheet->id_column == 0;
    bool has_extra_cell = false;
    *device = (struct listed_device){.id = "", .groups = ""};
    sheet->row_line = csv->line;
    int column = 0;
    do {
        char *cell = csv_take_cell(csv);
        if (column == sheet->id_column && !is_comment) {
            device->id = cell;
        } else if (column == sheet->groups_column && !is_comment) {
            split_groups(cell);
            device->groups = cell;
        }
        has_extra_cell = has_extra_cell || (column >= sheet->column_count && *cell && !is_comment);
        column++;
    } while (!csv->is_row_over);

    if (csv->has_open_quote)
        return "a quote is not closed";
    if (has_extra_cell)
        return "the row has more cells than the first one; put quotes around a list of groups";
    if (!*device->id && *device->groups)
        return "the row has groups, but no id";
    return NULL;
}
