#include "base/json_reader.h"

#include <stdlib.h>
#include <string.h>

static bool is_one_of(char character, const char *set)
{
    return character && strchr(set, character);
}

/* Takes the next name or value off `rest`. A string keeps its quotes. */
static struct span take_token(struct span *rest)
{
    static const char between[] = "{}:, \t\r\n";
    while (rest->size && is_one_of(rest->data[0], between))
        *rest = span_after(*rest, 1);
    size_t size = 0;
    if (span_starts_with(*rest, "\"")) {
        for (size = 1; size < rest->size && rest->data[size] != '"'; size++)
            if (rest->data[size] == '\\')
                size++;
        size++;
    } else {
        while (size < rest->size && !is_one_of(rest->data[size], between))
            size++;
    }
    struct span token = span_at_most(*rest, size);
    *rest = span_after(*rest, token.size);
    return token;
}

/* `escape` starts after the backslash, and is not empty. Returns what follows it. */
static struct span add_escaped(struct buffer *out, struct span escape)
{
    static const char letters[] = "bfnrt";
    char letter = escape.data[0];
    if (letter == 'u' && escape.size > 4) {
        char digits[5] = "";
        memcpy(digits, escape.data + 1, 4);
        unsigned long code = strtoul(digits, NULL, 16);
        /* An agent escapes nothing above ASCII but control characters and U+FFFD. */
        if (code < 0x80)
            buffer_add_byte(out, (int)code);
        else
            buffer_add_text(out, "\uFFFD");
        return span_after(escape, 5);
    }
    buffer_add_byte(
        out, is_one_of(letter, letters) ? "\b\f\n\r\t"[strchr(letters, letter) - letters] : letter);
    return span_after(escape, 1);
}

static struct span without_quotes(struct span string)
{
    return string.size < 2 ? span_of("") : (struct span){string.data + 1, string.size - 2};
}

static void add_value(struct buffer *out, struct span token)
{
    if (!span_starts_with(token, "\"")) {
        if (!span_is(token, "null"))
            buffer_add(out, token);
        return;
    }
    for (struct span rest = without_quotes(token); rest.size;) {
        buffer_add(out, span_cut(&rest, '\\'));
        if (rest.size)
            rest = add_escaped(out, rest);
    }
}

bool json_read_member(struct span object, const char *name, struct buffer *out)
{
    while (object.size) {
        bool is_wanted = span_is(without_quotes(take_token(&object)), name);
        struct span value = take_token(&object);
        if (is_wanted) {
            add_value(out, value);
            return true;
        }
    }
    return false;
}
