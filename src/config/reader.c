#include "config/reader.h"

#include "base/text.h"
#include "base/units.h"
#include "config/handlers.h"
#include "config/keys.h"
#include "config/schedules.h"
#include "config/sensor_fields.h"
#include "config/words.h"
#include "runtime/report.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

enum {
    MAX_LINE_BYTES = 4096,
};

struct reader {
    struct place place;
    const char *path;
    int line;
    int section_line;          /* 0 before the first section */
    int set_on_line[KEYS_MAX]; /* for each key, where it was last set, or 0 */
    struct error *error;
    bool seeks_state_dir;

    /* These are for pushed settings. */
    const struct config *defaults; /* NULL for a file */
    enum pushed_rule rule;
};

static const struct handler default_handler = {
    .timeout_ms = 60 * SECOND_MS,
    .retries = 3,
    .retry_delay_ms = 5 * SECOND_MS,
};

static bool is_pushed(const struct reader *reader)
{
    return TARRY_WITH_PUSH && reader->defaults;
}

static bool is_from_this_text(const struct reader *reader, const char *origin)
{
    return span_starts_with(span_of(origin), reader->path) && origin[strlen(reader->path)] == ':';
}

static struct span trimmed(struct span text)
{
    while (text.size && isspace((unsigned char)text.data[0]))
        text = span_after(text, 1);
    while (text.size && isspace((unsigned char)text.data[text.size - 1]))
        text.size--;
    return text;
}

static bool is_named(enum section section)
{
    return section == SECTION_COMMAND || section == SECTION_SCHEDULE;
}

static bool is_comment(struct span text)
{
    return span_starts_with(text, ";") || span_starts_with(text, "#");
}

static bool open_handler(struct reader *reader, const char *name, const char *origin)
{
    struct config *config = reader->place.config;
    struct handler *handler = config->commands.handlers;
    while (handler && strcmp(handler->name, name) != 0)
        handler = handler->next;
    if (handler && (!is_pushed(reader) || is_from_this_text(reader, handler->origin)))
        return FAIL(reader->error, ERROR_CONFIG, "[command %s] is already at %s", name,
                    handler->origin);
    if (!handler) {
        handler = config_allocate(config, sizeof *handler);
        *handler = default_handler;
        handler->next = config->commands.handlers;
        handler->name = name;
        config->commands.handlers = handler;
    }
    handler->origin = origin;
    reader->place.owner = handler;
    reader->place.defaults = &default_handler;
    return true;
}

static bool open_schedule(struct reader *reader, const char *name, const char *origin)
{
    if (!TARRY_WITH_SCHEDULES)
        return FAIL_AS_LEFT_OUT(reader->error, ERROR_CONFIG, "[schedule]");
    struct config *config = reader->place.config;
    struct schedule **place = &config->schedules;
    int count = 0;
    for (; *place && strcmp((*place)->name, name) != 0; place = &(*place)->next)
        count++;
    if (*place && (!is_pushed(reader) || is_from_this_text(reader, (*place)->origin)))
        return FAIL(reader->error, ERROR_CONFIG, "[schedule %s] is already at %s", name,
                    (*place)->origin);
    if (count == CONFIG_MAX_SCHEDULES)
        return FAIL(reader->error, ERROR_CONFIG, "there are more than %d schedules", count);
    if (!*place) {
        *place = config_allocate(config, sizeof **place);
        **place = schedule_defaults;
        (*place)->name = name;
    }
    (*place)->origin = origin;
    reader->place.owner = *place;
    reader->place.defaults = &schedule_defaults;
    return true;
}

static bool open_named(struct reader *reader, const char *name)
{
    bool is_command = reader->place.section == SECTION_COMMAND;
    const char *word = is_command ? "command" : "schedule";
    if (!*name)
        return FAIL(reader->error, ERROR_CONFIG, "[%s] needs a name, like [%s %s]", word, word,
                    is_command ? "open-valve" : "temperature");
    if (strlen(name) > MESSAGE_MAX_NAME_BYTES || !text_is_plain(span_of(name)))
        return FAIL(reader->error, ERROR_CONFIG, "a %s's name is at most %d bytes of UTF-8", word,
                    MESSAGE_MAX_NAME_BYTES);
    const char *origin = config_printf(reader->place.config, "%s:%d", reader->path, reader->line);
    if (is_command)
        return open_handler(reader, name, origin);
    return open_schedule(reader, name, origin);
}

/* Reads a line that starts with [. */
static bool open_section(struct reader *reader, struct span line)
{
    struct config *config = reader->place.config;
    struct span after = span_after(line, 1);
    if (!memchr(after.data, ']', after.size))
        return FAIL(reader->error, ERROR_CONFIG, "the section's [ is not closed");
    struct span title = trimmed(span_cut(&after, ']'));
    after = trimmed(after);
    if (after.size && !is_comment(after))
        return FAIL(reader->error, ERROR_CONFIG,
                    "text follows the section; give it a line of its own");

    struct span word = {title.data, 0};
    while (word.size < title.size && !isblank((unsigned char)title.data[word.size]))
        word.size++;
    const char *typed =
        config_printf(config, "%.*s", SPAN_ARGS(trimmed(span_after(title, word.size))));
    char *name;
    if (!keys_find_section(word, &reader->place.section, reader->error) ||
        !words_unquote(config, typed, false, &name, reader->error))
        return false;
    reader->section_line = reader->line;
    reader->place.owner = config;
    reader->place.defaults = reader->defaults;
    if (is_named(reader->place.section))
        return open_named(reader, name);
    if (*typed)
        return FAIL(reader->error, ERROR_CONFIG,
                    "[%.*s] takes no name; only [command NAME] and [schedule NAME] do",
                    SPAN_ARGS(word));
    return true;
}

/* Takes the next line off `unread`, whether it ends in LF, CRLF or CR. */
static struct span take_line(struct span *unread)
{
    struct span line = {unread->data, 0};
    while (line.size < unread->size && line.data[line.size] != '\n' && line.data[line.size] != '\r')
        line.size++;
    *unread = span_after(*unread, line.size);
    if (unread->size)
        *unread = span_after(*unread, span_starts_with(*unread, "\r\n") ? 2 : 1);
    return line;
}

/* Copies a line to `out`. A no-break space, as pasted from a web page, becomes a plain space. */
static struct span copy_line(struct span line, char *out)
{
    static const char no_break_space[] = "\u00A0";
    size_t size = 0;
    while (line.size) {
        if (span_starts_with(line, no_break_space)) {
            out[size++] = ' ';
            line = span_after(line, strlen(no_break_space));
        } else {
            out[size++] = line.data[0];
            line = span_after(line, 1);
        }
    }
    out[size] = '\0';
    return (struct span){out, size};
}

/* Cuts the white space off both ends of a string, in place. */
static char *trim_in_place(char *text)
{
    struct span kept = trimmed(span_of(text));
    char *start = text + (kept.data - text);
    start[kept.size] = '\0';
    return start;
}

static bool is_key_like(const char *name)
{
    for (const char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("_-. ", *at))
            return false;
    return *name != '\0';
}

/* Splits `key = value` or `key: value` in place. Returns false if it has no separator. */
static bool split_setting(char *line, const char **name, const char **value)
{
    char *separator = strpbrk(line, "=:");
    if (!separator)
        return false;
    *separator = '\0';
    *name = trim_in_place(line);
    *value = trim_in_place(separator + 1);
    return true;
}

static enum key_guard passable_guard(const struct reader *reader)
{
    if (reader->rule == PUSHED_IS_UNSENT)
        return GUARD_LOCAL;
    return reader->place.config->management.covers_programs ? GUARD_PROGRAMS : GUARD_NONE;
}

static bool set_field(struct reader *reader, const char *name, const char *value)
{
    if (is_pushed(reader))
        return sensor_fields_override(&reader->place, name, value, passable_guard(reader),
                                      reader->error);
    return sensor_fields_add(&reader->place, name, value, reader->error);
}

static bool set_key(struct reader *reader, size_t key, const char *value)
{
    if (is_pushed(reader))
        return keys_override(&reader->place, key, value, passable_guard(reader), reader->error);
    return keys_set(&reader->place, key, value, reader->error);
}

static bool read_state_dir(struct reader *reader, char *line)
{
    const char *name;
    const char *value;
    size_t key;
    return split_setting(line, &name, &value) && strcasecmp(name, "state_dir") == 0 &&
           keys_find(SECTION_AGENT, name, &key, reader->error) && set_key(reader, key, value);
}

static bool read_setting(struct reader *reader, char *line)
{
    const char *name;
    const char *value;
    bool is_split = split_setting(line, &name, &value);
    if (TARRY_WITH_SCHEDULES && is_split && reader->place.section == SECTION_SCHEDULE &&
        sensor_fields_is_key(name))
        return set_field(reader, name, value);
    /* The line is not quoted, since it may be the end of a wrapped URL, with its password. */
    if (!is_split || !is_key_like(name))
        return FAIL(reader->error, ERROR_CONFIG,
                    "this is neither 'key = value', a [section] nor a comment");
    if (!reader->section_line)
        return FAIL(reader->error, ERROR_CONFIG,
                    "'%.40s' comes before any section, such as [broker]", name);
    size_t key;
    if (!keys_find(reader->place.section, name, &key, reader->error))
        return false;

    /* Each named section has keys of its own. Any other section may be continued further down. */
    int earlier = reader->set_on_line[key];
    int first_line = is_named(reader->place.section) ? reader->section_line : 0;
    if (earlier > first_line)
        return FAIL(reader->error, ERROR_CONFIG, "%s is already set on line %d", name, earlier);
    reader->set_on_line[key] = reader->line;
    return set_key(reader, key, value);
}

static bool read_line(struct reader *reader, struct span raw)
{
    /* Files that were joined together may have a byte order mark on any line. */
    raw = text_without_bom(raw);
    if (raw.size > MAX_LINE_BYTES)
        return FAIL(reader->error, ERROR_CONFIG, "the line is longer than %d bytes",
                    MAX_LINE_BYTES);
    if (memchr(raw.data, '\0', raw.size))
        return FAIL(reader->error, ERROR_CONFIG,
                    "the line has a NUL byte; save the file as UTF-8 text");

    char copy[MAX_LINE_BYTES + 1];
    struct span line = trimmed(copy_line(raw, copy));
    if (!line.size || is_comment(line))
        return true;
    if (TARRY_WITH_LAST_GOOD && reader->seeks_state_dir)
        return read_state_dir(reader, copy);
    if (span_starts_with(line, "["))
        return open_section(reader, line);
    return read_setting(reader, copy);
}

static bool parse(struct reader *reader, struct span text)
{
    struct error *error = reader->error;
    if (text_is_utf16(text))
        return FAIL(error, ERROR_CONFIG, "%s is saved as UTF-16; save it as UTF-8", reader->path);
    struct span unread = text_without_bom(text);
    while (unread.size) {
        reader->line++;
        if (read_line(reader, take_line(&unread)) || reader->seeks_state_dir)
            continue;
        error_prefix(error, "%s:%d", reader->path, reader->line);
        if (is_pushed(reader) && reader->rule == PUSHED_IS_IN_FORCE &&
            error->kind == ERROR_FORBIDDEN) {
            report("warning: %s, so that line is skipped", error->text);
            continue;
        }
        /* The parsers of units report ERROR_USAGE, which is right only on the command line. */
        error->kind = ERROR_CONFIG;
        return false;
    }
    return true;
}

static struct reader reader_for(struct config *config, const char *path, struct error *error)
{
    const char *full_path = config_full_path(config, path);
    const char *slash = strrchr(full_path, '/');
    const char *folder = config_printf(config, "%.*s", (int)(slash - full_path), full_path);
    return (struct reader){
        .place = {.config = config, .folder = folder, .owner = config},
        .path = path,
        .error = error,
    };
}

bool reader_read(struct config *config, const char *path, struct span text, struct error *error)
{
    struct reader reader = reader_for(config, path, error);
    return parse(&reader, text);
}

void reader_find_state_dir(struct config *config, const char *path, struct span text)
{
    struct error unused;
    struct reader reader = reader_for(config, path, &unused);
    reader.seeks_state_dir = true;
    parse(&reader, text);
}

static bool check_schedules_exist(const struct reader *reader)
{
    for (const struct schedule *each = reader->place.config->schedules; each; each = each->next)
        if (is_from_this_text(reader, each->origin) && !schedule_has_source(each))
            return FAIL(reader->error, ERROR_CONFIG,
                        "%s: the device's own file has no [schedule %s] to change, and this one "
                        "names nothing to read",
                        each->origin, each->name);
    return true;
}

static bool may_managers_command(const struct config *config, const char *type)
{
    const struct handler *handler = handlers_find(&config->commands, span_of(type));
    for (char *const *user = config->management.users; handler && user && *user; user++)
        if (!handler_allows(handler, span_of(*user)))
            return false;
    return true;
}

/* A recurring command passes its handler's `allow`, so a push must not be a way round that. */
static bool guard_recurring_commands(const struct reader *reader)
{
    struct config *config = reader->place.config;
    for (struct schedule *each = config->schedules; each; each = each->next) {
        if (!each->command || !each->is_enabled || !is_from_this_text(reader, each->origin) ||
            passable_guard(reader) != GUARD_NONE || may_managers_command(config, each->command))
            continue;
        error_set(reader->error, ERROR_CONFIG,
                  "%s: a push may schedule %s only if its allow has all users of managed_by",
                  each->origin, each->command);
        if (reader->rule != PUSHED_IS_IN_FORCE)
            return false;
        report("warning: %s, so that schedule is off", reader->error->text);
        each->is_enabled = false;
    }
    return true;
}

/* The device's own file may have lost a section that the pushed settings only adjust. */
static void remove_orphaned_sections(const struct reader *reader)
{
    struct config *config = reader->place.config;
    struct handler **place = &config->commands.handlers;
    while (*place) {
        if (is_from_this_text(reader, (*place)->origin) && !(*place)->exec)
            *place = (*place)->next;
        else
            place = &(*place)->next;
    }
    for (struct schedule *schedule = config->schedules; schedule; schedule = schedule->next) {
        bool lacks_handler =
            schedule->command && !handlers_find(&config->commands, span_of(schedule->command));
        if (is_from_this_text(reader, schedule->origin) &&
            (lacks_handler || !schedule_has_source(schedule)))
            schedule->is_enabled = false;
    }
}

bool reader_read_pushed(struct config *config, const char *name, struct span text,
                        enum pushed_rule rule, struct error *error)
{
    struct config defaults;
    config_set_defaults(&defaults);
    struct reader reader = reader_for(config, config->path, error);
    reader.path = name;
    reader.defaults = &defaults;
    reader.rule = rule;
    if (!parse(&reader, text))
        return false;
    if (TARRY_WITH_RECURRING && !guard_recurring_commands(&reader))
        return false;
    if (rule == PUSHED_IS_IN_FORCE)
        remove_orphaned_sections(&reader);
    return rule != PUSHED_IS_NEW || check_schedules_exist(&reader);
}
