#include "message/batch.h"

#include "message/line_time.h"
#include "message/record.h"

enum {
    /* This bounds the memory for a batch of tiny readings. It is enough for about 700. */
    READINGS_MOST_BYTES = 32 * 1024,
    /* With the sender's own headers, the properties still fit a frame of 8 KiB. */
    STEPS_MOST_BYTES = 1024,
};

void batch_describe_kind(struct buffer *out, const struct message *reading)
{
    struct message kind = *reading;
    kind.id = (struct span){0};
    kind.batch_ms = 0;
    kind.accepted = (struct instant){.boot = reading->accepted.boot};
    buffer_clear(out);
    record_add_head(out, &kind);
}

bool batch_take_reading(struct message *rest, struct message *reading)
{
    *reading = *rest;
    reading->readings = (struct span){0};
    reading->reading_count = 0;
    reading->body = span_cut(&rest->body, '\n');
    return record_take_reading(&rest->readings, reading);
}

void batch_packer_put(struct batch_packer *packer, const struct message *reading)
{
    record_add_reading(&packer->readings, reading);
    buffer_add(&packer->lines, reading->body);
    buffer_add_byte(&packer->lines, '\n');
    packer->count++;
}

static size_t timed_line_bytes(const struct message *reading)
{
    return reading->body.size + line_time_extra_bytes(reading->format);
}

static bool has_room(const struct batch_packer *packer, const struct message *reading,
                     size_t most_bytes)
{
    /* The last reading sets the due time, so an older one behind it would make the others early. */
    if (reading->accepted.uptime_ms < packer->last_uptime_ms || reading->seq <= packer->steps.seq)
        return false;
    return packer->text_bytes + timed_line_bytes(reading) <= most_bytes &&
           packer->readings.size < READINGS_MOST_BYTES &&
           packer->steps.text.size < STEPS_MOST_BYTES;
}

bool batch_packer_add(struct batch_packer *packer, const struct message *reading, size_t most_bytes)
{
    if (!packer->count) {
        packer->text_bytes = line_time_header_bytes(reading);
        /* Growing step by step would scatter the heap. */
        buffer_room(&packer->lines, most_bytes);
        buffer_room(&packer->readings, most_bytes);
    } else if (!has_room(packer, reading, most_bytes)) {
        return false;
    }

    batch_packer_put(packer, reading);
    steps_writer_add(&packer->steps, reading->seq);
    packer->text_bytes += timed_line_bytes(reading);
    packer->last_uptime_ms = reading->accepted.uptime_ms;
    return true;
}

bool batch_packer_finish(const struct batch_packer *packer, struct message *batch)
{
    if (packer->readings.failed || packer->lines.failed || packer->steps.text.failed)
        return false;
    batch->readings = buffer_span(&packer->readings);
    batch->reading_count = packer->count;
    batch->body = buffer_span(&packer->lines);
    for (struct span rest = batch->readings; rest.size;)
        record_take_reading(&rest, batch);
    return true;
}

void batch_packer_free(struct batch_packer *packer)
{
    buffer_free(&packer->readings);
    buffer_free(&packer->lines);
    buffer_free(&packer->steps.text);
}
