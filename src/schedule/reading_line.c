#include "schedule/reading_line.h"

#include "base/text.h"
#include "schedule/sensor_number.h"

#include <ctype.h>
#include <string.h>

static bool is_one_of(char byte, const char *set)
{
    return byte != '\0' && strchr(set, byte);
}

/* Device tree properties and fixed-size registers end in NULs. */
static struct span trimmed(struct span value)
{
    while (value.size && (isspace((unsigned char)value.data[value.size - 1]) ||
                          value.data[value.size - 1] == '\0'))
        value.size--;
    while (value.size && isspace((unsigned char)value.data[0]))
        value = span_after(value, 1);
    return value;
}

/* Adds the text with `escape` before each byte that is in `special`. Neither CSV nor line protocol
 * has a way to keep any byte within one line, so what is not printable first becomes \xNN. */
static void add_escaped(struct buffer *line, struct span text, const char *special, char escape)
{
    struct buffer printable = {0};
    text_add_printable(&printable, text);
    for (size_t i = 0; i < printable.size; i++) {
        if (is_one_of(printable.data[i], special))
            buffer_add_byte(line, escape);
        buffer_add_byte(line, printable.data[i]);
    }
    if (printable.failed)
        buffer_fail(line);
    buffer_free(&printable);
}

static void write_json(const struct reading *reading, struct buffer *line)
{
    for (size_t i = 0; i < reading->field_count; i++) {
        const struct reading_field *field = &reading->fields[i];
        struct span value = trimmed(field->value);
        struct sensor_number number;
        buffer_printf(line, "%s\"%s\":", i ? "," : "{", field->name);
        if (!value.data)
            buffer_add_text(line, "null");
        else if (sensor_number_read(value, &number))
            sensor_number_write(&number, line);
        else
            text_add_json(line, value);
    }
    buffer_add_byte(line, '}');
}

static void add_csv_text(struct buffer *line, struct span text)
{
    /* Quotes tell an empty text from a field that has failed. */
    bool is_quoted = !text.size || span_find(text, span_of(",")) || span_find(text, span_of("\""));
    if (is_quoted)
        buffer_add_byte(line, '"');
    /* A spreadsheet would run such a cell as a formula, with or without quotes. */
    if (text.size && is_one_of(text.data[0], "=+-@"))
        buffer_add_byte(line, '\'');
    add_escaped(line, text, "\"", '"');
    if (is_quoted)
        buffer_add_byte(line, '"');
}

static void write_csv(const struct reading *reading, struct buffer *line, struct buffer *columns)
{
    for (size_t i = 0; i < reading->field_count; i++) {
        const struct reading_field *field = &reading->fields[i];
        struct span value = trimmed(field->value);
        struct sensor_number number;
        buffer_printf(columns, "%s%s", i ? "," : "", field->name);
        if (i)
            buffer_add_byte(line, ',');
        if (sensor_number_read(value, &number))
            sensor_number_write(&number, line);
        else if (value.data)
            add_csv_text(line, value);
    }
}

/* Line protocol has no escape for a backslash in a name. Parsers agree that it stands for itself
 * before a letter or a digit. Elsewhere it could swallow a separator, so it becomes '_'. */
static void add_influx_name(struct buffer *line, const char *name, const char *special)
{
    for (; *name; name++) {
        bool is_unsafe = name[0] == '\\' && !isalnum((unsigned char)name[1]);
        if (is_one_of(*name, special))
            buffer_add_byte(line, '\\');
        buffer_add_byte(line, is_unsafe ? '_' : *name);
    }
}

static void add_influx_series(struct buffer *line, const struct reading *reading)
{
    const char *measurement = reading->schedule;
    /* The line would be a comment, and parsers keep the backslash of "\#". */
    if (*measurement == '#') {
        buffer_add_byte(line, '_');
        measurement++;
    }
    add_influx_name(line, measurement, ", ");
    buffer_add_text(line, ",device=");
    add_influx_name(line, reading->device, ",= ");
}

/* InfluxDB refuses a whole line in which one field has changed its type. So every number is a
 * float, and text goes under a name of its own. */
static void write_influx(const struct reading *reading, struct buffer *line)
{
    add_influx_series(line, reading);
    const char *separator = " ";
    for (size_t i = 0; i < reading->field_count; i++) {
        const struct reading_field *field = &reading->fields[i];
        struct span value = trimmed(field->value);
        struct sensor_number number;
        if (!value.data)
            continue;
        buffer_printf(line, "%s%s", separator, field->name);
        separator = ",";
        if (sensor_number_read(value, &number)) {
            buffer_add_byte(line, '=');
            sensor_number_write(&number, line);
        } else {
            buffer_add_text(line, "_text=\"");
            add_escaped(line, value, "\"\\", '\\');
            buffer_add_byte(line, '"');
        }
    }
}

void reading_line_write(const struct reading *reading, enum line_format format, struct buffer *line,
                        struct buffer *columns)
{
    if (format == LINE_JSON)
        write_json(reading, line);
    else if (format == LINE_CSV)
        write_csv(reading, line, columns);
    else
        write_influx(reading, line);
}
