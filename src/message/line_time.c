#include "message/line_time.h"

#include "base/units.h"

#include <inttypes.h>

size_t line_time_header_bytes(const struct message *message)
{
    return message->format == LINE_CSV ? sizeof "uptime_ms," + message->columns.size : 0;
}

size_t line_time_extra_bytes(enum line_format format)
{
    /* Each string's NUL stands for the newline. */
    static const uint8_t sizes[LINE_FORMAT_COUNT] = {
        [LINE_RAW] = sizeof "",
        [LINE_JSON] = sizeof "\"time\":null,\"uptime_ms\":999999999999,",
        [LINE_CSV] = sizeof "2030-06-01T05:00:00.000Z,",
        [LINE_INFLUX] = sizeof ",boot=0123456789abcdef,uptime_ms=999999999999",
    };
    return sizes[format];
}

void line_time_add_header(struct buffer *out, const struct message *message, bool has_date)
{
    if (TARRY_WITH_FORMATS && message->format == LINE_CSV)
        buffer_printf(out, "%s,%.*s\n", has_date ? "time" : "uptime_ms",
                      SPAN_ARGS(message->columns));
}

static void add_date(struct buffer *out, int64_t wall_ms)
{
    buffer_printf(out, "%.19s.%03dZ", units_format_time(wall_ms).text, (int)(wall_ms % SECOND_MS));
}

static void add_csv(struct buffer *out, struct span row, struct instant time)
{
    if (time.wall_ms)
        add_date(out, time.wall_ms);
    else
        buffer_printf(out, "%" PRId64, time.uptime_ms);
    buffer_add_byte(out, ',');
    buffer_add(out, row);
}

static void add_json(struct buffer *out, struct span object, struct instant time)
{
    if (time.wall_ms) {
        buffer_add_text(out, "{\"time\":\"");
        add_date(out, time.wall_ms);
        buffer_add_text(out, "\",");
    } else {
        buffer_printf(out, "{\"time\":null,\"uptime_ms\":%" PRId64 ",", time.uptime_ms);
    }
    buffer_add(out, span_after(object, object.size ? 1 : 0));
}

/* Returns the size of the measurement and the tags, which end at a space that is not escaped. */
static size_t series_bytes(struct span line)
{
    size_t size = 0;
    while (size < line.size && line.data[size] != ' ')
        size += line.data[size] == '\\' && size + 1 < line.size ? 2 : 1;
    return size;
}

static void add_influx(struct buffer *out, struct span line, struct instant time)
{
    if (time.wall_ms) {
        buffer_add(out, line);
        buffer_printf(out, " %" PRId64 "000000", time.wall_ms);
        return;
    }
    /* The consumer gives such lines its own time. The tags keep them from replacing each other. */
    size_t size = series_bytes(line);
    buffer_add(out, span_at_most(line, size));
    buffer_printf(out, ",boot=%016" PRIx64 ",uptime_ms=%" PRId64, time.boot, time.uptime_ms);
    buffer_add(out, span_after(line, size));
}

void line_time_add_line(struct buffer *out, enum line_format format, struct span line,
                        struct instant time)
{
    if (!TARRY_WITH_FORMATS || format == LINE_RAW)
        buffer_add(out, line);
    else if (format == LINE_CSV)
        add_csv(out, line, time);
    else if (format == LINE_JSON)
        add_json(out, line, time);
    else
        add_influx(out, line, time);
    buffer_add_byte(out, '\n');
}
