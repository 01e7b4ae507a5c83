#include "office/last_reports.h"

#include "base/binary.h"
#include "base/gzip.h"
#include "base/json_reader.h"
#include "base/units.h"

#include <string.h>

#define MOST_EXPANDED_BYTES (4 * MIB)
/* A device's numbers may be anything, and a sum of such ones cannot overflow. */
#define LARGEST_FIGURE (INT64_C(1) << 53)

struct last_reports last_reports_empty(void)
{
    return (struct last_reports){.devices = {.record_bytes = sizeof(struct last_report)},
                                 .newest_offset = -1};
}

void last_reports_free(struct last_reports *reports)
{
    for (size_t i = 0; i < name_table_count(&reports->devices); i++) {
        struct last_report *last = name_table_at(&reports->devices, i);
        buffer_free(&last->version);
        buffer_free(&last->body);
    }
    name_table_free(&reports->devices);
    *reports = last_reports_empty();
}

/* Returns NULL if there is no memory. */
static struct last_report *find_or_add(struct last_reports *reports, struct span device)
{
    struct last_report *last = name_table_find(&reports->devices, device);
    if (last)
        return last;
    last = name_table_add(&reports->devices, device);
    if (!last)
        return NULL;
    last->result.offset = last->health.offset = -1;
    for (enum health_figure figure = 0; figure < FIGURE_COUNT; figure++)
        last->figures[figure] = -1;
    return last;
}

bool last_reports_take(void *owner, const struct device_report *report, struct error *error)
{
    struct last_reports *reports = owner;
    struct last_report *last = find_or_add(reports, buffer_span(&report->device));
    if (!last)
        return FAIL_MEMORY(error);
    if (report->stamp.offset > reports->newest_offset) {
        reports->newest_offset = report->stamp.offset;
        reports->newest_checksum =
            binary_crc32(binary_crc32((uint32_t)report->stamp.accepted_ms, last->device),
                         buffer_span(&report->id));
    }
    struct report_stamp *stamp = report->is_health ? &last->health : &last->result;
    if (report->stamp.offset <= stamp->offset)
        return true;
    *stamp = report->stamp;
    if (!report->is_health)
        return true;
    last->is_unparsed = true;
    last->is_compressed = report->is_compressed;
    buffer_clear(&last->body);
    buffer_add(&last->body, buffer_span(&report->body));
    return !last->body.failed || FAIL_MEMORY(error);
}

/* Parsing */

static int64_t read_figure(struct span health, const char *path)
{
    int64_t figure = json_read_count(health, path);
    return figure <= LARGEST_FIGURE ? figure : -1;
}

/* A message that the device's own user has cancelled is no loss. */
static int64_t read_dropped(struct span health)
{
    static const char *const paths[] = {"dropped.expired", "dropped.overflow", "dropped.damaged"};
    int64_t sum = 0;
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        int64_t count = read_figure(health, paths[i]);
        if (count < 0)
            return -1;
        sum += count;
    }
    return sum;
}

/* A batch has a health message on each line. */
static struct span last_line(struct span text)
{
    while (text.size && text.data[text.size - 1] == '\n')
        text.size--;
    const char *newline = text.size ? memrchr(text.data, '\n', text.size) : NULL;
    return newline ? span_after(text, (size_t)(newline + 1 - text.data)) : text;
}

static void read_health(struct last_report *last)
{
    static const char *const paths[FIGURE_COUNT] = {
        [FIGURE_PENDING] = "pending",
        [FIGURE_HELD] = "commands.held",
        [FIGURE_MONTH_BYTES] = "month.bytes",
        [FIGURE_CERTIFICATE_END] = "certificates.client.ends_ms",
        [FIGURE_CA_END] = "certificates.ca.ends_ms",
        [FIGURE_HEALTH_INTERVAL] = "health_interval_ms",
    };
    struct buffer expanded = {0};
    struct span health = buffer_span(&last->body);
    if (TARRY_WITH_GZIP && last->is_compressed &&
        gzip_expand(health, MOST_EXPANDED_BYTES, &expanded))
        health = buffer_span(&expanded);
    health = last_line(health);
    buffer_clear(&last->version);
    json_read_member(health, "version", &last->version);
    for (enum health_figure figure = 0; figure < FIGURE_COUNT; figure++)
        last->figures[figure] =
            figure == FIGURE_DROPPED ? read_dropped(health) : read_figure(health, paths[figure]);
    buffer_free(&expanded);
    buffer_free(&last->body);
    last->is_unparsed = false;
}

void last_reports_parse(struct last_reports *reports)
{
    for (size_t i = 0; i < name_table_count(&reports->devices); i++) {
        struct last_report *last = name_table_at(&reports->devices, i);
        if (last->is_unparsed)
            read_health(last);
    }
}

/* Encoding. A number takes 8 bytes, and a text follows its size. */

static void add_number(struct buffer *out, int64_t number)
{
    char bytes[sizeof number];
    binary_put(bytes, sizeof bytes, (uint64_t)number);
    buffer_add(out, (struct span){bytes, sizeof bytes});
}

static void add_text(struct buffer *out, struct span text)
{
    add_number(out, (int64_t)text.size);
    buffer_add(out, text);
}

static void add_stamp(struct buffer *out, struct report_stamp stamp)
{
    add_number(out, stamp.offset);
    add_number(out, stamp.accepted_ms);
}

void last_reports_encode(const struct last_reports *reports, struct buffer *out)
{
    add_number(out, reports->newest_offset);
    add_number(out, reports->newest_checksum);
    for (size_t i = 0; i < name_table_count(&reports->devices); i++) {
        const struct last_report *last = name_table_at(&reports->devices, i);
        add_text(out, last->device);
        add_text(out, buffer_span(&last->version));
        add_stamp(out, last->result);
        add_stamp(out, last->health);
        for (enum health_figure figure = 0; figure < FIGURE_COUNT; figure++)
            add_number(out, last->figures[figure]);
    }
}

static bool take_number(struct span *unread, int64_t *number)
{
    if (unread->size < sizeof *number)
        return false;
    *number = (int64_t)binary_get(unread->data, sizeof *number);
    *unread = span_after(*unread, sizeof *number);
    return true;
}

static bool take_text(struct span *unread, struct span *text)
{
    int64_t size;
    if (!take_number(unread, &size) || (uint64_t)size > unread->size)
        return false;
    *text = span_at_most(*unread, (size_t)size);
    *unread = span_after(*unread, text->size);
    return true;
}

static bool take_stamp(struct span *unread, struct report_stamp *stamp)
{
    return take_number(unread, &stamp->offset) && take_number(unread, &stamp->accepted_ms);
}

static bool decode_device(struct last_reports *reports, struct span *unread, int64_t first_offset)
{
    struct last_report kept;
    struct span version;
    if (!take_text(unread, &kept.device) || !take_text(unread, &version) ||
        !take_stamp(unread, &kept.result) || !take_stamp(unread, &kept.health))
        return false;
    for (enum health_figure figure = 0; figure < FIGURE_COUNT; figure++)
        if (!take_number(unread, &kept.figures[figure]))
            return false;
    if (kept.result.offset < first_offset && kept.health.offset < first_offset)
        return true;
    struct last_report *last = find_or_add(reports, kept.device);
    if (!last)
        return false;
    if (kept.result.offset >= first_offset)
        last->result = kept.result;
    if (kept.health.offset >= first_offset) {
        last->health = kept.health;
        memcpy(last->figures, kept.figures, sizeof kept.figures);
        buffer_add(&last->version, version);
    }
    return !last->version.failed;
}

bool last_reports_decode(struct last_reports *reports, struct span bytes, int64_t first_offset)
{
    int64_t checksum;
    if (!take_number(&bytes, &reports->newest_offset) || !take_number(&bytes, &checksum))
        return false;
    reports->newest_checksum = (uint32_t)checksum;
    while (bytes.size)
        if (!decode_device(reports, &bytes, first_offset))
            return false;
    return true;
}
