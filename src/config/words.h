/* Splits a configuration value into words, removes its quotes and its comment, and recognises
 * typos. A comment starts with ; or # at the start of a word. Results last until config_free(). */
#ifndef TARRY_CONFIG_WORDS_H
#define TARRY_CONFIG_WORDS_H

#include "config/config.h"

/* Takes off the comment, and the quotes around the whole value or around each of its words.
 * With `wildcards`, # is the topic wildcard, and one that looks like a comment is refused. */
bool words_unquote(struct config *config, const char *typed, bool wildcards, char **value,
                   struct error *error);
/* The same, but double quotes within the value stay as they are, as JSON needs. */
bool words_keep_inner_quotes(struct config *config, const char *typed, char **value,
                             struct error *error);
/* Splits `value` in place at spaces. The list ends with NULL. */
char **words_split_plain(struct config *config, char *value);
/* Splits a command line. Quotes group, and nothing else is special. The list ends with NULL. */
bool words_split_quoted(struct config *config, const char *typed, char ***words,
                        struct error *error);

/* Returns how many edits turn `typed` into `known`, which is in lower case and has at most 23
 * letters. An edit adds, removes or replaces a letter, or swaps two neighbours. Case is ignored. */
size_t words_distance(struct span typed, struct span known);
/* Whether `typed` is so near to `known` that the user probably meant that. */
bool words_is_likely_typo(struct span typed, struct span known);

#endif
