#include "config/words.h"

#include <ctype.h>
#include <string.h>

enum {
    MAX_KNOWN_BYTES = 23,
    MAX_TYPO_EDITS = 3,
};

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
    if (span_starts_with(start, "\u201C") || span_starts_with(start, "\u2018"))
        return FAIL(error, ERROR_CONFIG, "it has typographic quotes; use plain ones");
    return true;
}

/* Whether a word that starts with # is surely a wildcard: a dot follows, or the value ends. */
static bool is_wildcard(const char *word)
{
    char next = word[1 + strspn(word + 1, blanks)];
    return word[1] == '.' || next == '\0' || next == ';';
}

bool words_unquote(struct config *config, const char *typed, bool wildcards, char **value,
                   struct error *error)
{
    *value = config_allocate(config, strlen(typed) + 1);
    char *out = *value;
    for (;;) {
        size_t gap = strspn(typed, blanks);
        const char *word = typed + gap;
        if (!*word || *word == ';' || (*word == '#' && !wildcards))
            return true;
        if (*word == '#' && !is_wildcard(word))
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

bool words_keep_inner_quotes(struct config *config, const char *typed, char **value,
                             struct error *error)
{
    if (is_quote(*typed) || !strchr(typed, '"'))
        return words_unquote(config, typed, false, value, error);
    bool is_in_string = false;
    const char *end = typed;
    for (const char *at = typed; *at; at++) {
        if (!is_in_string && (*at == ';' || *at == '#') && (at == typed || ends_word(at[-1])))
            break;
        if (is_in_string && *at == '\\' && at[1])
            at++;
        else if (*at == '"')
            is_in_string = !is_in_string;
        if (!ends_word(*at))
            end = at + 1;
    }
    *value = config_printf(config, "%.*s", (int)(end - typed), typed);
    return !is_in_string || FAIL(error, ERROR_CONFIG, "a \" is not closed");
}

static char **allocate_list(struct config *config, const char *text)
{
    size_t most = 2;
    for (const char *at = text; *at; at++)
        if (ends_word(*at))
            most++;
    return config_allocate(config, most * sizeof(char *));
}

char **words_split_plain(struct config *config, char *value)
{
    char **words = allocate_list(config, value);
    char *rest;
    size_t count = 0;
    for (char *word = strtok_r(value, blanks, &rest); word; word = strtok_r(NULL, blanks, &rest))
        words[count++] = word;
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
        *word = out;
        while (!ends_word(*typed)) {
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
    /* Any value may be wrapped in quotes as a whole. What is inside is then the command line. */
    bool is_wrapped = is_quote(*typed) && (*words)[0] && !(*words)[1];
    if (is_wrapped)
        return split_quoted(config, (*words)[0], words, error);
    return true;
}

static size_t smaller(size_t one, size_t other)
{
    return one < other ? one : other;
}

static bool is_same_letter(char typed, char known)
{
    return tolower((unsigned char)typed) == known;
}

size_t words_distance(struct span typed, struct span known)
{
    /* Entry k of row t is the distance between the first t letters of `typed` and the first k of
     * `known`. Only the last three rows are kept. */
    size_t rows[3][MAX_KNOWN_BYTES + 1] = {0};
    known = span_at_most(known, MAX_KNOWN_BYTES);
    for (size_t k = 0; k <= known.size; k++)
        rows[0][k] = k;

    for (size_t t = 1; t <= typed.size; t++) {
        size_t *row = rows[t % 3];
        const size_t *previous = rows[(t - 1) % 3];
        row[0] = t;
        for (size_t k = 1; k <= known.size; k++) {
            size_t replaced = previous[k - 1];
            if (!is_same_letter(typed.data[t - 1], known.data[k - 1]))
                replaced++;
            row[k] = smaller(replaced, smaller(previous[k], row[k - 1]) + 1);

            bool is_swapped = t > 1 && k > 1 &&
                              is_same_letter(typed.data[t - 1], known.data[k - 2]) &&
                              is_same_letter(typed.data[t - 2], known.data[k - 1]);
            if (is_swapped)
                row[k] = smaller(row[k], rows[(t - 2) % 3][k - 2] + 1);
        }
    }
    return rows[typed.size % 3][known.size];
}

bool words_is_likely_typo(struct span typed, struct span known)
{
    /* Allow one edit for every three letters of the longer word. */
    size_t letter_count = typed.size > known.size ? typed.size : known.size;
    return words_distance(typed, known) <= smaller(letter_count / 3, MAX_TYPO_EDITS);
}
