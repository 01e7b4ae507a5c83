#include "config/words.h"

#include <ctype.h>
#include <string.h>

static const char blanks[] = " \t";

static bool is_quote(char letter)
{
    return letter == '"' || letter == '\'';
}

static bool ends_word(char letter)
{
    return letter == '\0' || isblank((unsigned char)letter);
}

/* Copies what stands between the quote at `*typed` and its partner, and moves both pointers on. */
static bool copy_quoted(const char **typed, char **out, struct error *error)
{
    const char *closing = strchr(*typed + 1, **typed);
    if (!closing)
        return FAIL(error, ERROR_CONFIG, "a %c is not closed", **typed);
    *out = mempcpy(*out, *typed + 1, (size_t)(closing - *typed - 1));
    *typed = closing + 1;
    return true;
}

static bool check_start(const char *word, struct error *error)
{
    struct span start = span_of(word);
    return (!span_starts_with(start, "\u201C") && !span_starts_with(start, "\u2018")) ||
           FAIL(error, ERROR_CONFIG, "it has typographic quotes; use plain ones");
}

bool words_unquote(struct config *config, const char *typed, bool wildcards, char **value,
                   struct error *error)
{
    *value = config_allocate(config, strlen(typed) + 1);
    for (char *out = *value;;) {
        size_t gap = strspn(typed, blanks);
        const char *word = typed + gap;
        if (!*word || *word == ';' || (*word == '#' && !wildcards))
            return true;
        if (*word == '#' && word[1] != '.' && !strchr(";", word[1 + strspn(word + 1, blanks)]))
            return FAIL(error, ERROR_CONFIG,
                        "# is a wildcard here: start a comment with ;, or put the # in quotes");
        if (!check_start(word, error))
            return false;
        out = mempcpy(out, typed, gap);
        typed = word;
        if (!is_quote(*typed)) {
            while (!ends_word(*typed))
                *out++ = *typed++;
        } else if (!copy_quoted(&typed, &out, error)) {
            return false;
        } else if (!ends_word(*typed) && *typed != ';' && *typed != '#') {
            return FAIL(error, ERROR_CONFIG, "text follows the closing quote");
        }
    }
}

static char **allocate_list(struct config *config, const char *text)
{
    size_t most = 2;
    for (; *text; text++)
        most += ends_word(*text);
    return config_allocate(config, most * sizeof(char *));
}

char **words_split_plain(struct config *config, char *value)
{
    char **words = allocate_list(config, value);
    char *rest;
    for (size_t i = 0; (words[i] = strtok_r(i ? NULL : value, blanks, &rest)); i++)
        continue;
    return words;
}

static bool split_quoted(struct config *config, const char *typed, char ***words,
                         struct error *error)
{
    char *out = config_allocate(config, strlen(typed) + 1);
    *words = allocate_list(config, typed);
    for (char **word = *words;; word++) {
        typed += strspn(typed, blanks);
        if (!*typed || *typed == ';' || *typed == '#')
            return true;
        if (!check_start(typed, error))
            return false;
        for (*word = out; !ends_word(*typed);) {
            if (!is_quote(*typed))
                *out++ = *typed++;
            else if (!copy_quoted(&typed, &out, error))
                return false;
        }
        out++;
    }
}

bool words_split_quoted(struct config *config, const char *typed, char ***words,
                        struct error *error)
{
    if (!split_quoted(config, typed, words, error))
        return false;
    /* Quotes around the whole value are those that any value may have. */
    bool wrapped = is_quote(*typed) && (*words)[0] && !(*words)[1];
    return !wrapped || split_quoted(config, (*words)[0], words, error);
}

size_t words_distance(struct span typed, struct span known)
{
    size_t row[24];
    known = span_at_most(known, COUNT_OF(row) - 1);
    for (size_t k = 0; k <= known.size; k++)
        row[k] = k;
    for (size_t t = 0; t < typed.size; t++) {
        size_t diagonal = row[0]++;
        for (size_t k = 1; k <= known.size; k++) {
            size_t changed =
                diagonal + (tolower((unsigned char)typed.data[t]) != known.data[k - 1]);
            size_t shifted = 1 + (row[k] < row[k - 1] ? row[k] : row[k - 1]);
            diagonal = row[k];
            row[k] = changed < shifted ? changed : shifted;
        }
    }
    return row[known.size];
}
