#include "message/batch_steps.h"

#include <inttypes.h>

void steps_writer_add(struct steps_writer *writer, uint64_t seq)
{
    uint64_t step = seq - writer->seq;
    writer->seq = seq;
    if (step != writer->step) {
        writer->item_start = writer->text.size;
        writer->step = step;
        writer->times = 0;
    }
    writer->times++;
    /* Mostly, only the last digit changes. */
    if (writer->times > 2 && writer->times % 10 && !writer->text.failed) {
        buffer_keep_front(&writer->text, writer->text.size - 1);
        buffer_add_byte(&writer->text, '0' + (int)(writer->times % 10));
        return;
    }
    buffer_keep_front(&writer->text, writer->item_start);
    buffer_printf(&writer->text, "%s%" PRIu64, writer->item_start ? "," : "", step);
    if (writer->times > 1)
        buffer_printf(&writer->text, "x%u", writer->times);
}

static bool read_item(struct steps_reader *reader)
{
    struct span times = span_cut(&reader->rest, ',');
    if (!span_to_number(span_cut(&times, 'x'), &reader->step))
        return false;
    reader->times_left = 1;
    if (times.size && !span_to_number(times, &reader->times_left))
        return false;
    return reader->step > 0 && reader->times_left > 0;
}

bool steps_reader_next(struct steps_reader *reader)
{
    if (reader->is_broken || (!reader->times_left && !reader->rest.size))
        return false;
    if ((!reader->times_left && !read_item(reader)) || reader->step > INT64_MAX - reader->seq) {
        reader->is_broken = true;
        return false;
    }
    reader->times_left--;
    reader->seq += reader->step;
    return true;
}
