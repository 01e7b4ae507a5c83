#include "spool/rendering.h"

#include "base/binary.h"
#include "base/gzip.h"
#include "delay/timing.h"
#include "message/batch.h"
#include "message/line_time.h"

#include <inttypes.h>

enum {
    ID_SUFFIX_BYTES = 9,
};

/* In one message, all lines have a date or none has. */
static struct instant time_of(const struct message *reading, struct instant last)
{
    struct instant time = reading->accepted;
    if (!last.wall_ms)
        time.wall_ms = 0;
    else if (!time.wall_ms)
        time.wall_ms = last.wall_ms - (last.uptime_ms - time.uptime_ms);
    return time;
}

/* Returns how many it has added. */
static unsigned add_lines(struct rendering *rendering, const struct message *batch,
                          const struct timekeeper *timekeeper, struct instant now)
{
    unsigned count = 0;
    struct message rest = *batch;
    struct message reading;
    while (batch_take_reading(&rest, &reading)) {
        timekeeper_date(timekeeper, &reading.accepted);
        /* The last reading has the batch's own expiry, which has been checked. */
        if (rest.readings.size && timing_has_expired(&reading, now))
            continue;
        line_time_add_line(&rendering->body, batch->format, reading.body,
                           time_of(&reading, batch->accepted));
        steps_writer_add(&rendering->steps, reading.seq);
        count++;
    }
    return count;
}

/* The id follows the contents, or a consumer that drops repeated ids could lose readings. */
static void name_batch(struct rendering *rendering, struct message *batch)
{
    batch->steps = buffer_span(&rendering->steps.text);
    if (batch->id.size + ID_SUFFIX_BYTES <= MESSAGE_MAX_NAME_BYTES)
        buffer_add(&rendering->id, batch->id);
    else
        buffer_printf(&rendering->id, "%08" PRIx32, binary_crc32(0, batch->id));
    buffer_printf(&rendering->id, "+%08" PRIx32, binary_crc32(0, batch->steps));
    batch->id = buffer_span(&rendering->id);
}

static void compress_if_smaller(struct rendering *rendering, struct message *batch)
{
    struct buffer compressed = {0};
    if (!gzip_compress(buffer_span(&rendering->body), &compressed)) {
        buffer_free(&compressed);
        return;
    }
    buffer_free(&rendering->body);
    rendering->body = compressed;
    batch->content_encoding = span_of("gzip");
}

bool rendering_is_left_out(const struct message *message)
{
    return (!TARRY_WITH_BATCHES && message->reading_count) ||
           (!TARRY_WITH_FORMATS && message->format != LINE_RAW);
}

bool rendering_apply(struct rendering *rendering, struct message *message,
                     const struct timekeeper *timekeeper, struct instant now,
                     enum compression compression)
{
    bool is_batch = message->reading_count > 0;
    if (!is_batch && message->format == LINE_RAW)
        return true;
    if (!(TARRY_WITH_BATCHES || TARRY_WITH_FORMATS))
        return false;
    rendering_free(rendering);
    line_time_add_header(&rendering->body, message, message->accepted.wall_ms != 0);
    if (TARRY_WITH_BATCHES && is_batch) {
        message->reading_count = add_lines(rendering, message, timekeeper, now);
        name_batch(rendering, message);
    } else {
        line_time_add_line(&rendering->body, message->format, message->body, message->accepted);
    }
    if (rendering->body.failed || rendering->id.failed || rendering->steps.text.failed)
        return false;
    if (TARRY_WITH_GZIP && is_batch && compression == COMPRESSION_GZIP)
        compress_if_smaller(rendering, message);
    message->body = buffer_span(&rendering->body);
    return true;
}

void rendering_free(struct rendering *rendering)
{
    buffer_free(&rendering->body);
    buffer_free(&rendering->id);
    buffer_free(&rendering->steps.text);
    *rendering = (struct rendering){0};
}
