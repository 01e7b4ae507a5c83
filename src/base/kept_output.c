#include "base/kept_output.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum {
    START_BYTES = KEPT_OUTPUT_BYTES / 2,
    END_BYTES = KEPT_OUTPUT_BYTES - START_BYTES,
    /* The line in the gap takes this much from the end. It is enough for any count. */
    GAP_LINE_BYTES = 48,
    EXCERPT_BYTES = 200,
    UTF8_MAX_CONTINUATION_BYTES = 3,
};

void kept_output_add(struct kept_output *output, struct span more)
{
    struct span fitting = span_at_most(more, KEPT_OUTPUT_BYTES - output->size);
    memcpy(output->bytes + output->size, fitting.data, fitting.size);
    output->size += fitting.size;

    /* The rest pushes as many older bytes out of the end. */
    struct span rest = span_after(more, fitting.size);
    output->left_out_bytes += rest.size;
    if (rest.size > END_BYTES)
        rest = span_after(rest, rest.size - END_BYTES);
    char *end = output->bytes + START_BYTES;
    memmove(end, end + rest.size, END_BYTES - rest.size);
    memcpy(end + END_BYTES - rest.size, rest.data, rest.size);
}

static bool continues_character(char byte)
{
    return ((unsigned char)byte & 0xC0) == 0x80;
}

static struct span from_whole_character(struct span text)
{
    for (int i = 0; i < UTF8_MAX_CONTINUATION_BYTES && continues_character(text.data[0]); i++)
        text = span_after(text, 1);
    return text;
}

void kept_output_finish(struct kept_output *output)
{
    if (!output->left_out_bytes)
        return;
    /* The first byte that is dropped shows whether the cut is inside a character. */
    size_t start_size = START_BYTES - 1;
    for (int i = 0;
         i < UTF8_MAX_CONTINUATION_BYTES && continues_character(output->bytes[start_size]); i++)
        start_size--;
    struct span end =
        from_whole_character(span_after(kept_output_text(output), START_BYTES + GAP_LINE_BYTES));

    uint64_t gap_bytes = output->left_out_bytes + output->size - start_size - end.size;
    size_t line_size = (size_t)snprintf(output->bytes + start_size, GAP_LINE_BYTES,
                                        "\n[%" PRIu64 " bytes left out]\n", gap_bytes);
    memmove(output->bytes + start_size + line_size, end.data, end.size);
    output->size = start_size + line_size + end.size;
    output->left_out_bytes = 0;
}

struct span kept_output_text(const struct kept_output *output)
{
    return (struct span){output->bytes, output->size};
}

struct span kept_output_excerpt(const struct kept_output *output)
{
    struct span text = kept_output_text(output);
    while (text.size && text.data[text.size - 1] == '\n')
        text.size--;
    if (text.size <= EXCERPT_BYTES)
        return text;
    text = from_whole_character(span_after(text, text.size - EXCERPT_BYTES));
    struct span whole_lines = text;
    span_cut(&whole_lines, '\n');
    return whole_lines.size ? whole_lines : text;
}
