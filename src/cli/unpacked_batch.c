#include "cli/unpacked_batch.h"

#include "base/gzip.h"

/* Both are far above what an agent sends. */
enum {
    MOST_EXPANDED_MIB = 4,
    MOST_READINGS = 100000,
};

static bool expand(struct unpacked_batch *batch, struct span content_encoding, struct error *error)
{
    if (!TARRY_WITH_GZIP || !span_is(content_encoding, "gzip"))
        return FAIL(error, ERROR_BAD_DATA, "this build of tarry cannot read the encoding '%.*s'",
                    SPAN_ARGS(content_encoding));
    if (!gzip_expand(batch->rest, (size_t)MOST_EXPANDED_MIB << 20, &batch->expanded))
        return FAIL(error, ERROR_BAD_DATA, "its gzip is broken, or holds more than %dM",
                    MOST_EXPANDED_MIB);
    batch->rest = buffer_span(&batch->expanded);
    return true;
}

static bool count_readings(struct unpacked_batch *batch, struct error *error)
{
    struct steps_reader steps = batch->steps;
    while (batch->count <= MOST_READINGS && steps_reader_next(&steps))
        batch->count++;
    if (steps.is_broken || batch->count > MOST_READINGS)
        return FAIL(error, ERROR_BAD_DATA, "tarry-batch is not a list of at most %d numbers",
                    MOST_READINGS);
    return true;
}

bool unpacked_batch_open(struct unpacked_batch *batch, struct span steps,
                         struct span content_encoding, struct span body, struct error *error)
{
    *batch = (struct unpacked_batch){.steps.rest = steps, .rest = body};
    if (!count_readings(batch, error))
        return false;
    if (content_encoding.size && !expand(batch, content_encoding, error))
        return false;

    size_t line_count = 0;
    for (struct span rest = batch->rest; rest.size; line_count++)
        span_cut(&rest, '\n');
    if (line_count == batch->count + 1)
        batch->columns = span_cut(&batch->rest, '\n');
    else if (line_count != batch->count)
        return FAIL(error, ERROR_BAD_DATA, "it has %zu lines for %zu numbers", line_count,
                    batch->count);
    return true;
}

bool unpacked_batch_next(struct unpacked_batch *batch)
{
    if (!steps_reader_next(&batch->steps))
        return false;
    batch->number++;
    batch->seq = batch->steps.seq;
    batch->line = span_cut(&batch->rest, '\n');
    return true;
}

void unpacked_batch_free(struct unpacked_batch *batch)
{
    buffer_free(&batch->expanded);
}
