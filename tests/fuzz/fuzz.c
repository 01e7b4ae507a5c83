/* libFuzzer's way into the parser that $FUZZ_PARSER names. */
#include "support/parsers.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);

static const struct parser *chosen_parser(void)
{
    for (size_t i = 0; i < PARSER_COUNT; i++)
        if (span_is(span_of(getenv("FUZZ_PARSER")), parsers[i].name))
            return &parsers[i];
    abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    chosen_parser()->check((struct span){(const char *)data, size});
    return 0;
}

/* Now and then starts afresh from a valid input, since chance alone never finds a checksum. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed)
{
    if (seed % 1000)
        return LLVMFuzzerMutate(data, size, capacity);
    struct buffer sample = {0};
    chosen_parser()->add_sample(&sample);
    size = sample.size < capacity ? sample.size : capacity;
    memcpy(data, sample.data, size);
    buffer_free(&sample);
    return size;
}
