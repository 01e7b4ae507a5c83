#include "config/values.h"

#include "base/text.h"
#include "base/units.h"
#include "config/times.h"
#include "config/words.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

_Static_assert(sizeof(enum scheme) == sizeof(int), "a choice is stored in its enum as an int");

static bool check_name(const char *name, struct error *error)
{
    if (strlen(name) > MESSAGE_MAX_NAME_BYTES)
        return FAIL(error, ERROR_CONFIG, "it is longer than %d bytes", MESSAGE_MAX_NAME_BYTES);
    if (!text_is_plain(span_of(name)))
        return FAIL(error, ERROR_CONFIG, "it is not UTF-8, or has a control character");
    return true;
}

static char *resolve_path(struct config *config, const char *folder, char *path)
{
    return *path == '/' ? path : config_printf(config, "%s/%s", folder, path);
}

static const struct choice *find_choice(const struct choice *choices, const char *value)
{
    for (const struct choice *choice = choices; choice->name; choice++)
        if (strcasecmp(value, choice->name) == 0)
            return choice;
    return NULL;
}

static bool read_choice(struct config *config, const struct choice *choices, const char *value,
                        void *field, struct error *error)
{
    const struct choice *found = find_choice(choices, value);
    if (found && found->is_left_out)
        return FAIL_AS_LEFT_OUT(error, ERROR_CONFIG, found->name);
    if (found) {
        memcpy(field, &found->value, sizeof found->value);
        return true;
    }
    const char *names = "";
    for (const struct choice *choice = choices; choice->name; choice++)
        names = config_printf(config, "%s %s", names, choice->name);
    return FAIL(error, ERROR_CONFIG, "'%.40s' is not one of:%s", value, names);
}

static bool read_flag(const char *value, bool *flag, struct error *error)
{
    static const struct choice spellings[] = {
        {.name = "yes", .value = true},
        {.name = "no", .value = false},
        {.name = "true", .value = true},
        {.name = "false", .value = false},
        {.name = "on", .value = true},
        {.name = "off", .value = false},
        {.name = "1", .value = true},
        {.name = "0", .value = false},
        {.name = NULL},
    };
    const struct choice *found = find_choice(spellings, value);
    if (!found)
        return FAIL(error, ERROR_CONFIG, "'%.40s' is neither yes nor no", value);
    *flag = found->value;
    return true;
}

/* So one file can serve builds with a feature and without it. */
static bool turns_feature_off(const struct value_rule *rule, const char *value)
{
    bool flag;
    struct error unused;
    return rule->kind == VALUE_FLAG && read_flag(value, &flag, &unused) && !flag;
}

static bool is_in_range(const struct value_rule *rule, int64_t number)
{
    return number >= rule->least && number <= rule->most;
}

static bool read_number(const struct value_rule *rule, const char *value, int64_t *number,
                        struct error *error)
{
    if (!span_to_number(span_of(value), number) || !is_in_range(rule, *number))
        return FAIL(error, ERROR_CONFIG,
                    "'%.40s' is not a whole number from %" PRId64 " to %" PRId64, value,
                    rule->least, rule->most);
    return true;
}

static bool read_percent(const char *value, int64_t *percent, struct error *error)
{
    struct span digits = {value, strspn(value, "0123456789")};
    const char *sign = value + digits.size + strspn(value + digits.size, " ");
    if (strcmp(sign, "%") != 0 || !span_to_number(digits, percent) || *percent > 100)
        return FAIL(error, ERROR_CONFIG, "'%.40s' is not a whole percentage from 0%% to 100%%",
                    value);
    return true;
}

static bool read_duration(const struct value_rule *rule, const char *value, int64_t *duration_ms,
                          struct error *error)
{
    if (!units_parse_duration(value, duration_ms, error))
        return false;
    if (!is_in_range(rule, *duration_ms))
        return FAIL(
            error, ERROR_CONFIG, "'%.40s' is not from %s to %s (a bare number is milliseconds)",
            value, units_format_duration(rule->least).text, units_format_duration(rule->most).text);
    return true;
}

static bool read_size(const struct value_rule *rule, const char *value, int64_t *size_bytes,
                      struct error *error)
{
    if (!units_parse_size(value, size_bytes, error))
        return false;
    if (!is_in_range(rule, *size_bytes))
        return FAIL(error, ERROR_CONFIG, "'%.40s' is not from %s to %s (a bare number is bytes)",
                    value, units_format_size(rule->least).text, units_format_size(rule->most).text);
    return true;
}

static bool read_decimal(struct config *config, const char *value, const struct decimal **field,
                         struct error *error)
{
    struct decimal *number = config_allocate(config, sizeof *number);
    if (!decimal_parse(span_of(value), number) || number->whole < 0)
        return FAIL(error, ERROR_CONFIG, "'%.40s' is not a number like 0.5, with no sign or unit",
                    value);
    *field = number;
    return true;
}

static bool read_exit_codes(struct config *config, char *value, const bool **field,
                            struct error *error)
{
    bool *is_listed = config_allocate(config, (UINT8_MAX + 1) * sizeof *is_listed);
    for (char *comma = strchr(value, ','); comma; comma = strchr(comma, ','))
        *comma = ' ';
    for (char **word = words_split_plain(config, value); *word; word++) {
        int64_t code;
        if (!read_number(&(struct value_rule){.most = UINT8_MAX}, *word, &code, error))
            return false;
        is_listed[code] = true;
        *field = is_listed;
    }
    return true;
}

static bool read_clock(struct config *config, const char *folder, char *value,
                       struct clock_setting *clock, struct error *error)
{
    static const char file_prefix[] = "file:";
    const size_t prefix_bytes = strlen(file_prefix);
    if (strcasecmp(value, "auto") == 0) {
        clock->mode = CLOCK_MODE_AUTO;
    } else if (strcasecmp(value, "trusted") == 0) {
        clock->mode = CLOCK_MODE_TRUSTED;
    } else if (strncasecmp(value, file_prefix, prefix_bytes) == 0 && value[prefix_bytes]) {
        char *path = value + prefix_bytes;
        clock->mode = CLOCK_MODE_FILE;
        clock->path = resolve_path(config, folder, path + strspn(path, " \t"));
    } else {
        return FAIL(error, ERROR_CONFIG, "'%.40s' is not one of: auto trusted file:PATH", value);
    }
    return true;
}

static bool read_urls(struct config *config, char *value, struct url_list *urls,
                      struct error *error)
{
    char **words = words_split_plain(config, value);
    urls->count = 0;
    while (words[urls->count])
        urls->count++;
    urls->items = config_allocate(config, urls->count * sizeof *urls->items);
    for (size_t i = 0; i < urls->count; i++) {
        if (url_parse(words[i], &urls->items[i], error))
            continue;
        if (urls->count > 1)
            error_prefix(error, "URL %zu of %zu", i + 1, urls->count);
        return false;
    }
    return true;
}

static bool read_program(struct config *config, const char *folder, const char *typed,
                         char ***program, struct error *error)
{
    char **words;
    if (!words_split_quoted(config, typed, &words, error))
        return false;
    if (words[0] && strchr(words[0], '/'))
        words[0] = resolve_path(config, folder, words[0]);
    *program = words[0] ? words : NULL;
    return true;
}

static bool read_names(struct config *config, char *value, char ***names, struct error *error)
{
    *names = words_split_plain(config, value);
    for (char **name = *names; *name; name++)
        if (!check_name(*name, error))
            return false;
    return true;
}

bool values_read(struct config *config, const char *folder, const struct value_rule *rule,
                 const char *typed, void *field, struct error *error)
{
    /* A command line has its own rules for quotes. */
    if (rule->kind == VALUE_PROGRAM)
        return read_program(config, folder, typed, field, error);

    char *value;
    bool is_read = TARRY_WITH_RECURRING && rule->kind == VALUE_TEXT
                       ? words_keep_inner_quotes(config, typed, &value, error)
                       : words_unquote(config, typed, rule->kind == VALUE_BINDINGS, &value, error);
    if (!is_read)
        return false;
    bool is_blank = value[strspn(value, " \t")] == '\0';
    if (is_blank && rule->kind != VALUE_NAME_OR_NONE)
        return true;
    if (rule->is_left_out && !turns_feature_off(rule, value))
        return FAIL(error, ERROR_CONFIG, "this build of tarry leaves that feature out");

    /* The tests for features let the linker drop the parsers that no key of this build needs. */
    switch (rule->kind) {
    case VALUE_NAME:
    case VALUE_NAME_OR_NONE:
        *(const char **)field = value;
        return check_name(value, error);
    case VALUE_TEXT:
        *(const char **)field = value;
        return true;
    case VALUE_PATH:
        *(const char **)field = resolve_path(config, folder, value);
        return true;
    case VALUE_HOST:
        *(const char **)field = value;
        return url_check_host(value, error);
    case VALUE_ZONE:
        if (TARRY_WITH_SCHEDULES || TARRY_WITH_UPLOAD_TIMES || TARRY_WITH_BYTE_BUDGET)
            return times_parse_zone(config, value, field, error);
        break;
    case VALUE_FLAG:
        return read_flag(value, field, error);
    case VALUE_CHOICE:
        return read_choice(config, rule->choices, value, field, error);
    case VALUE_NUMBER:
        return read_number(rule, value, field, error);
    case VALUE_PERCENT:
        if (TARRY_WITH_RETRY_LIMITS)
            return read_percent(value, field, error);
        break;
    case VALUE_DURATION:
        return read_duration(rule, value, field, error);
    case VALUE_SIZE:
        return read_size(rule, value, field, error);
    case VALUE_NAMES:
    case VALUE_BINDINGS:
        return read_names(config, value, field, error);
    case VALUE_TIMES:
    case VALUE_WINDOWS:
        if (TARRY_WITH_SCHEDULES || TARRY_WITH_UPLOAD_TIMES)
            return times_parse(config, value, rule->kind == VALUE_WINDOWS, field, error);
        break;
    case VALUE_DAYS:
        if (TARRY_WITH_CALENDAR)
            return times_parse_days(value, field, error);
        break;
    case VALUE_DECIMAL:
        if (TARRY_WITH_DEADBAND)
            return read_decimal(config, value, field, error);
        break;
    case VALUE_EXIT_CODES:
        if (TARRY_WITH_SCHEDULES)
            return read_exit_codes(config, value, field, error);
        break;
    case VALUE_CLOCK:
        return read_clock(config, folder, value, field, error);
    case VALUE_URLS:
        return read_urls(config, value, field, error);
    case VALUE_PROXY:
        if (TARRY_WITH_PROXY)
            return url_parse_proxy(value, field, error);
        break;
    case VALUE_PROGRAM:
        break;
    }
    return FAIL(error, ERROR_INTERNAL, "this kind of value cannot be read");
}

static bool are_same_text(const char *left, const char *right)
{
    return left && right ? strcmp(left, right) == 0 : left == right;
}

static bool are_same_words(char *const *left, char *const *right)
{
    if (!left || !right)
        return left == right;
    while (*left && are_same_text(*left, *right)) {
        left++;
        right++;
    }
    return !*left && !*right;
}

bool values_are_equal(enum value_kind kind, const union value *left, const union value *right)
{
    switch (kind) {
    case VALUE_NAME:
    case VALUE_PATH:
    case VALUE_ZONE:
        return are_same_text(left->text, right->text);
    case VALUE_NAMES:
    case VALUE_BINDINGS:
    case VALUE_PROGRAM:
        return are_same_words(left->words, right->words);
    case VALUE_FLAG:
        return left->flag == right->flag;
    case VALUE_CHOICE:
        return left->choice == right->choice;
    case VALUE_CLOCK:
        return left->clock.mode == right->clock.mode &&
               are_same_text(left->clock.path, right->clock.path);
    default:
        return false;
    }
}
