#include "cli/fleet_output.h"

#include "base/json.h"
#include "base/text.h"
#include "base/units.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    /* One device with a long id must not widen every row. */
    WIDEST_ID = 40,
    VERSION_WIDTH = 8,
    LONGEST_VERSION_BYTES = 32,
};

/* The end of the year 9999. */
#define LATEST_DATE_MS INT64_C(253402300799999)

static size_t count_of(const struct fleet_survey *survey)
{
    return name_table_count(&survey->devices);
}

static const struct surveyed_device *device_at(const struct fleet_survey *survey, size_t index)
{
    return name_table_at(&survey->devices, index);
}

static struct span version_of(const struct surveyed_device *device)
{
    return span_at_most(device->version, LONGEST_VERSION_BYTES);
}

/* The table */

static void add_padded(struct buffer *out, struct span text, size_t width)
{
    size_t start = out->size;
    text_add_printable(out, text.size ? text : span_of("-"));
    size_t size = out->size - start;
    buffer_printf(out, "%*s  ", size < width ? (int)(width - size) : 0, "");
}

static struct quantity_text count_text(int64_t count, const char *unit)
{
    struct quantity_text text = {"-"};
    if (count >= 0)
        snprintf(text.text, sizeof text.text, "%" PRId64 "%.1s", count, unit);
    return text;
}

static struct quantity_text heard_text(const struct fleet_survey *survey,
                                       const struct surveyed_device *device)
{
    struct quantity_text text = {"never"};
    if (device->heard_ms >= 0)
        return units_format_roughly(survey->time_ms - device->heard_ms);
    if (survey->since_ms)
        snprintf(text.text, sizeof text.text, ">%.12s",
                 units_format_roughly(survey->since_ms).text);
    return text;
}

static void add_row(const struct fleet_survey *survey, const struct surveyed_device *device,
                    size_t id_width, struct buffer *out)
{
    const int64_t *figures = device->figures;
    int64_t month_kib =
        figures[FIGURE_MONTH_BYTES] < 0 ? -1 : (figures[FIGURE_MONTH_BYTES] + 1023) / 1024;
    int64_t end_ms = figures[FIGURE_CERTIFICATE_END];
    add_padded(out, device->id, id_width);
    buffer_printf(out, "%-6s  %7s  ", device->is_silent ? "SILENT" : "ok",
                  heard_text(survey, device).text);
    add_padded(out, version_of(device), VERSION_WIDTH);
    buffer_printf(out, "%7s  %7s  %5s  %8s  %.10s\n", count_text(figures[FIGURE_PENDING], "").text,
                  count_text(figures[FIGURE_DROPPED], "").text,
                  count_text(figures[FIGURE_HELD], "").text, count_text(month_kib, "K").text,
                  end_ms < 0 || end_ms > LATEST_DATE_MS ? "-" : units_format_time(end_ms).text);
}

/* Returns how many rows it has added. */
static size_t add_rows(const struct fleet_survey *survey, bool are_silent, size_t id_width,
                       struct buffer *out)
{
    size_t count = 0;
    for (size_t i = 0; i < count_of(survey); i++) {
        if (device_at(survey, i)->is_silent != are_silent)
            continue;
        add_row(survey, device_at(survey, i), id_width, out);
        count++;
    }
    return count;
}

void fleet_output_table(const struct fleet_survey *survey, struct buffer *out)
{
    struct span title = span_of("DEVICE");
    size_t id_width = title.size;
    for (size_t i = 0; i < count_of(survey); i++) {
        size_t size = device_at(survey, i)->id.size;
        if (size > id_width && size <= WIDEST_ID)
            id_width = size;
    }
    add_padded(out, title, id_width);
    buffer_add_text(out,
                    "STATE     HEARD  VERSION   BACKLOG  DROPPED   HELD     MONTH  CERTIFICATE\n");
    add_rows(survey, false, id_width, out);
    size_t silent_count = add_rows(survey, true, id_width, out);
    buffer_printf(out, "silent: %zu of %zu\n", silent_count, count_of(survey));
}

/* JSON */

void fleet_output_json(const struct fleet_survey *survey, struct buffer *out)
{
    static const char *const leads[FIGURE_COUNT] = {
        [FIGURE_PENDING] = ",\"pending\":",
        [FIGURE_DROPPED] = ",\"dropped\":",
        [FIGURE_HELD] = ",\"held\":",
        [FIGURE_MONTH_BYTES] = ",\"month_bytes\":",
        [FIGURE_CERTIFICATE_END] = ",\"certificate_ends_ms\":",
        [FIGURE_CA_END] = ",\"ca_ends_ms\":",
        [FIGURE_HEALTH_INTERVAL] = ",\"health_interval_ms\":",
    };
    for (size_t i = 0; i < count_of(survey); i++) {
        const struct surveyed_device *device = device_at(survey, i);
        json_span(out, "{\"device\":", device->id);
        json_flag(out, ",\"silent\":", device->is_silent);
        json_number(out, ",\"heard_ms\":", device->heard_ms, device->heard_ms >= 0);
        json_span(out, ",\"version\":", version_of(device));
        for (enum health_figure figure = 0; figure < FIGURE_COUNT; figure++)
            json_number(out, leads[figure], device->figures[figure], device->figures[figure] >= 0);
        buffer_add_text(out, "}\n");
    }
}

/* Prometheus */

/* A label knows fewer escapes than JSON, so control characters are spelled out first. So is a
 * backslash, since two ids with the same label would make all of the metrics invalid. */
static void add_label(struct buffer *out, const char *lead, struct span text)
{
    struct buffer printable = {0};
    while (text.size) {
        size_t size = text.size;
        struct span part = span_cut(&text, '\\');
        text_add_printable(&printable, part);
        if (part.size < size)
            buffer_add_text(&printable, "\\x5c");
    }
    buffer_printf(out, "%s=\"", lead);
    for (size_t i = 0; i < printable.size; i++) {
        if (printable.data[i] == '"' || printable.data[i] == '\\')
            buffer_add_byte(out, '\\');
        buffer_add_byte(out, printable.data[i]);
    }
    buffer_add_byte(out, '"');
    if (printable.failed)
        buffer_fail(out);
    buffer_free(&printable);
}

static void add_sample(struct buffer *out, const char *name, const struct surveyed_device *device,
                       int64_t value, int64_t divisor)
{
    if (value < 0)
        return;
    buffer_printf(out, "tarry_fleet_%s", name);
    add_label(out, "{device", device->id);
    buffer_printf(out, "} %" PRId64 "\n", value / divisor);
}

static void add_type(struct buffer *out, const char *name, const char *type)
{
    buffer_printf(out, "# TYPE tarry_fleet_%s %s\n", name, type);
}

static void add_versions(const struct fleet_survey *survey, struct buffer *out)
{
    add_type(out, "info", "gauge");
    for (size_t i = 0; i < count_of(survey); i++) {
        const struct surveyed_device *device = device_at(survey, i);
        if (!device->version.size)
            continue;
        add_label(out, "tarry_fleet_info{device", device->id);
        add_label(out, ",version", version_of(device));
        buffer_add_text(out, "} 1\n");
    }
}

void fleet_output_metrics(const struct fleet_survey *survey, struct buffer *out)
{
    static const struct {
        const char *name;
        const char *type;
        enum health_figure figure;
        int divisor;
    } metrics[] = {
        {"pending_messages", "gauge", FIGURE_PENDING, 1},
        {"dropped_total", "counter", FIGURE_DROPPED, 1},
        {"commands_held", "gauge", FIGURE_HELD, 1},
        {"month_bytes", "gauge", FIGURE_MONTH_BYTES, 1},
        {"certificate_end_seconds", "gauge", FIGURE_CERTIFICATE_END, SECOND_MS},
        {"ca_end_seconds", "gauge", FIGURE_CA_END, SECOND_MS},
    };
    add_type(out, "devices", "gauge");
    buffer_printf(out, "tarry_fleet_devices %zu\n", count_of(survey));
    add_type(out, "silent", "gauge");
    for (size_t i = 0; i < count_of(survey); i++)
        add_sample(out, "silent", device_at(survey, i), device_at(survey, i)->is_silent, 1);
    add_type(out, "heard_seconds", "gauge");
    for (size_t i = 0; i < count_of(survey); i++)
        add_sample(out, "heard_seconds", device_at(survey, i), device_at(survey, i)->heard_ms,
                   SECOND_MS);
    for (size_t metric = 0; metric < COUNT_OF(metrics); metric++) {
        add_type(out, metrics[metric].name, metrics[metric].type);
        for (size_t i = 0; i < count_of(survey); i++)
            add_sample(out, metrics[metric].name, device_at(survey, i),
                       device_at(survey, i)->figures[metrics[metric].figure],
                       metrics[metric].divisor);
    }
    add_versions(survey, out);
}
