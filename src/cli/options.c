/* Not getopt_long(): the abbreviations that it takes would break with each flag that is added. */
#include "cli/options.h"

#include <ctype.h>
#include <string.h>

static const struct {
    const char *name;
    char letter;
    bool takes_value;
} known[OPTION_END] = {
    [OPTION_CONFIG] = {.name = "config", .letter = 'c', .takes_value = true},
    [OPTION_HELP] = {.name = "help", .letter = 'h'},
    [OPTION_VERSION] = {.name = "version"},
    [OPTION_DELAY] = {.name = "delay", .letter = 'd', .takes_value = true},
    [OPTION_AT] = {.name = "at", .takes_value = true},
    [OPTION_KEY] = {.name = "key", .letter = 'k', .takes_value = true},
    [OPTION_ID] = {.name = "id", .takes_value = true},
    [OPTION_TYPE] = {.name = "type", .takes_value = true},
    [OPTION_HEADER] = {.name = "header", .letter = 'H', .takes_value = true},
    [OPTION_CONTENT_TYPE] = {.name = "content-type", .takes_value = true},
    [OPTION_CONTENT_ENCODING] = {.name = "content-encoding", .takes_value = true},
    [OPTION_BATCH] = {.name = "batch", .takes_value = true},
    [OPTION_PRIORITY] = {.name = "priority", .takes_value = true},
    [OPTION_EXPIRE] = {.name = "expire", .takes_value = true},
    [OPTION_COMMAND] = {.name = "command"},
    [OPTION_HOLD] = {.name = "hold"},
    [OPTION_LINES] = {.name = "lines"},
    [OPTION_COUNT] = {.name = "count", .takes_value = true},
    [OPTION_TIMEOUT] = {.name = "timeout", .takes_value = true},
    [OPTION_JSON] = {.name = "json"},
    [OPTION_REMOTE] = {.name = "remote"},
    [OPTION_REMEMBER] = {.name = "remember", .takes_value = true},
    [OPTION_DEVICES] = {.name = "devices", .takes_value = true},
    [OPTION_PRINT] = {.name = "print"},
    [OPTION_PRUNE] = {.name = "prune"},
    [OPTION_PROMETHEUS] = {.name = "prometheus"},
    [OPTION_SETTINGS] = {.name = "settings", .takes_value = true},
    [OPTION_CA] = {.name = "ca", .takes_value = true},
    [OPTION_CERT] = {.name = "cert", .takes_value = true},
    [OPTION_PASSWORD_FILE] = {.name = "password-file", .takes_value = true},
    [OPTION_SPARE] = {.name = "spare"},
    [OPTION_RESET] = {.name = "reset"},
    [OPTION_WAIT] = {.name = "wait", .takes_value = true},
    [OPTION_SINCE] = {.name = "since", .takes_value = true},
    [OPTION_SILENT] = {.name = "silent", .takes_value = true},
    [OPTION_OPERATOR] = {.name = "operator", .takes_value = true},
};

/* `*attached` is what follows "--name=" or "-x" in the same word, or NULL. */
static enum option find(const char *word, const char **attached)
{
    bool is_long = word[1] == '-';
    size_t size = is_long ? strcspn(word, "=") : 2;
    *attached = NULL;
    if (word[size])
        *attached = is_long ? word + size + 1 : word + size;
    for (enum option option = 0; option < OPTION_END; option++) {
        if (is_long && span_is((struct span){word + 2, size - 2}, known[option].name))
            return option;
        if (!is_long && word[1] == known[option].letter)
            return option;
    }
    return OPTION_END;
}

/* Moves `*arguments` to the last word that belongs to the flag. */
static bool take_flag(struct options *options, char *const **arguments, struct error *error)
{
    const char *word = **arguments;
    const char *value;
    enum option option = find(word, &value);
    if (option == OPTION_END)
        return FAIL(
            error, ERROR_USAGE,
            "unknown flag %.40s; see tarry --help (a body that starts with - goes after --)", word);
    const char *name = known[option].name;
    if (value && !known[option].takes_value)
        return FAIL(error, ERROR_USAGE, "--%s takes no value", name);
    if (value && word[1] != '-' && *value == '=')
        return FAIL(error, ERROR_USAGE, "write -%c VALUE or --%s=VALUE", word[1], name);
    if (!value)
        value = known[option].takes_value ? *++*arguments : "";
    if (!value)
        return FAIL(error, ERROR_USAGE, "--%s needs a value", name);

    if (option == OPTION_HEADER)
        buffer_add(&options->headers, (struct span){value, strlen(value) + 1});
    else if (options->values[option] && known[option].takes_value)
        return FAIL(error, ERROR_USAGE, "--%s is given twice", name);
    options->values[option] = value;
    if (options->headers.failed)
        return FAIL_MEMORY(error);
    return true;
}

/* A reading such as -5.2 is not a flag. */
static bool is_flag(const char *word)
{
    return word[0] == '-' && word[1] && word[1] != '.' && !isdigit((unsigned char)word[1]);
}

bool options_parse(struct options *options, char *const *arguments, struct error *error)
{
    *options = (struct options){0};
    for (bool flags_go_on = true; *arguments; arguments++) {
        const char *word = *arguments;
        if (flags_go_on && strcmp(word, "--") == 0) {
            flags_go_on = false;
        } else if (flags_go_on && is_flag(word)) {
            if (!take_flag(options, &arguments, error))
                return false;
        } else if (!options->command) {
            options->command = word;
        } else if (!options->operand) {
            options->operand = word;
        } else {
            return FAIL(error, ERROR_USAGE,
                        "one argument too many: '%.40s'; put a body with spaces in quotes", word);
        }
    }
    return true;
}

bool options_restrict(const struct options *options, uint64_t allowed, bool takes_operand,
                      struct error *error)
{
    for (enum option option = 0; option < OPTION_END; option++)
        if (options->values[option] && !(allowed & OPTION_BIT(option)))
            return FAIL(error, ERROR_USAGE, "tarry %s has no flag --%s", options->command,
                        known[option].name);
    if (options->operand && !takes_operand)
        return FAIL(error, ERROR_USAGE, "tarry %s takes no argument such as '%.40s'",
                    options->command, options->operand);
    return true;
}
