#include "fleet/pattern.h"

#include <string.h>

void pattern_add_literal(struct buffer *pattern, struct span text)
{
    for (size_t i = 0; i < text.size; i++) {
        if (strchr("\\^$.|?*+()[]{}", text.data[i]))
            buffer_add_byte(pattern, '\\');
        buffer_add_byte(pattern, text.data[i]);
    }
}

void pattern_add_choice(struct buffer *pattern, struct span text, const char *tail)
{
    buffer_add_text(pattern, pattern->size ? "|^" : "^");
    pattern_add_literal(pattern, text);
    buffer_add_text(pattern, tail);
}
