#include "base/json_reader.h"

#include <stdlib.h>
#include <string.h>

static bool is_one_of(char character, const char *set)
{
    return character && strchr(set, character);
}

/* Takes the next string, word or bracket off `rest`. A string keeps its quotes. */
static struct span take_token(struct span *rest)
{
    while (rest->size && is_one_of(rest->data[0], ":, \t\r\n"))
        *rest = span_after(*rest, 1);
    size_t size = 1;
    if (span_starts_with(*rest, "\"")) {
        for (; size < rest->size && rest->data[size] != '"'; size++)
            if (rest->data[size] == '\\')
                size++;
        size++;
    } else if (rest->size && !is_one_of(rest->data[0], "{}[]")) {
        while (size < rest->size && !is_one_of(rest->data[size], "{}[]:, \t\r\n"))
            size++;
    }
    struct span token = span_at_most(*rest, size);
    *rest = span_after(*rest, token.size);
    return token;
}

/* Takes a value off `rest`, with all that is inside it. */
static struct span take_value(struct span *rest)
{
    struct span value = take_token(rest);
    int depth = 0;
    for (struct span token = value; token.size; token = take_token(rest)) {
        if (is_one_of(token.data[0], "{["))
            depth++;
        else if (is_one_of(token.data[0], "}]"))
            depth--;
        value.size = (size_t)(token.data + token.size - value.data);
        if (depth <= 0)
            break;
    }
    return value;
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

/* Replaces the object with the value of its member. */
static bool enter_member(struct span *object, struct span name)
{
    struct span rest = *object;
    if (!span_is(take_token(&rest), "{"))
        return false;
    while (rest.size) {
        bool is_wanted = span_equals(without_quotes(take_token(&rest)), name);
        *object = take_value(&rest);
        if (is_wanted)
            return true;
    }
    return false;
}

static bool enter_path(struct span *object, const char *path)
{
    for (struct span names = span_of(path); names.size;)
        if (!enter_member(object, span_cut(&names, '.')))
            return false;
    return true;
}

bool json_read_member(struct span object, const char *path, struct buffer *out)
{
    if (!enter_path(&object, path))
        return false;
    add_value(out, object);
    return true;
}

int64_t json_read_count(struct span object, const char *path)
{
    int64_t count;
    return enter_path(&object, path) && span_to_number(object, &count) ? count : -1;
}
