#include "config/reader.h"

#include "base/text.h"
#include "base/units.h"
#include "config/keys.h"
#include "config/words.h"
#include "platform/file.h"

#include <ctype.h>
#include <ini.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_FILE_BYTES = 256 * 1024,
    MAX_LINE_BYTES = 4096,
};

_Static_assert(MAX_LINE_BYTES + 3 < INI_MAX_LINE, "inih must never cut a line");

struct reader {
    struct place place;
    const char *path;
    struct span unread;
    int line;
    int section_line; /* 0 before the first section */
    int set_on_line[KEYS_MAX];
    struct error *error;
};

static struct span trimmed(struct span text)
{
    while (text.size && isspace((unsigned char)text.data[0]))
        text = span_after(text, 1);
    while (text.size && isspace((unsigned char)text.data[text.size - 1]))
        text.size--;
    return text;
}

static bool open_handler(struct reader *reader, const char *name, const char *origin)
{
    struct config *config = reader->place.config;
    for (const struct handler *other = config->commands.handlers; other; other = other->next)
        if (strcmp(other->name, name) == 0)
            return FAIL(reader->error, ERROR_CONFIG, "[command %s] is already at %s", name,
                        other->origin);

    struct handler *handler = config_allocate(config, sizeof *handler);
    *handler = (struct handler){
        .next = config->commands.handlers,
        .name = name,
        .origin = origin,
        .timeout_ms = 60 * SECOND_MS,
        .retries = 3,
        .retry_delay_ms = 5 * SECOND_MS,
    };
    reader->place.owner = config->commands.handlers = handler;
    return true;
}

static bool open_schedule(struct reader *reader, const char *name, const char *origin)
{
    struct schedule **end = &reader->place.config->schedules;
    for (int count = 1; *end; end = &(*end)->next, count++) {
        if (strcmp((*end)->name, name) == 0)
            return FAIL(reader->error, ERROR_CONFIG, "[schedule %s] is already at %s", name,
                        (*end)->origin);
        if (count == CONFIG_MAX_SCHEDULES)
            return FAIL(reader->error, ERROR_CONFIG, "there are more than %d schedules", count);
    }
    reader->place.owner = *end = config_allocate(reader->place.config, sizeof **end);
    **end = (struct schedule){
        .name = name, .origin = origin, .timeout_ms = 30 * SECOND_MS, .key = "<id>.<name>"};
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
    return (is_command ? open_handler : open_schedule)(reader, name, origin);
}

/* inih would cut a long section name, and say nothing of a section with no keys. */
static bool open_section(struct reader *reader, struct span line)
{
    struct config *config = reader->place.config;
    struct span after = span_after(line, 1);
    if (!memchr(after.data, ']', after.size))
        return FAIL(reader->error, ERROR_CONFIG, "the section's [ is not closed");
    struct span title = trimmed(span_cut(&after, ']'));
    after = trimmed(after);
    if (after.size && after.data[0] != ';' && after.data[0] != '#')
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
    if (reader->place.section >= SECTION_COMMAND)
        return open_named(reader, name);
    return !*typed || FAIL(reader->error, ERROR_CONFIG,
                           "[%.*s] takes no name; only [command NAME] and [schedule NAME] do",
                           SPAN_ARGS(word));
}

/* The next line, whether it ends in LF, CRLF or CR. */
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

static bool check_line(struct span line, struct error *error)
{
    if (line.size > MAX_LINE_BYTES)
        return FAIL(error, ERROR_CONFIG, "the line is longer than %d bytes", MAX_LINE_BYTES);
    if (memchr(line.data, '\0', line.size))
        return FAIL(error, ERROR_CONFIG, "the line has a NUL byte; save the file as UTF-8 text");
    return true;
}

/* A no-break space, as pasted from a web page, is meant as a space. */
static struct span copy_line(struct span line, char *out)
{
    size_t size = 0;
    while (line.size) {
        bool no_break = span_starts_with(line, "\u00A0");
        out[size++] = *(no_break ? " " : line.data);
        line = span_after(line, no_break ? 2 : 1);
    }
    out[size] = '\0';
    return trimmed((struct span){out, size});
}

static char *feed_line(char *out, int capacity, void *context)
{
    (void)capacity;
    struct reader *reader = context;
    if (!reader->unread.size)
        return NULL;
    reader->line++;
    struct span line = text_without_bom(take_line(&reader->unread));
    if (!check_line(line, reader->error))
        return NULL;
    line = copy_line(line, out);
    if (span_starts_with(line, "[")) {
        if (!open_section(reader, line))
            return NULL;
        *out = '\0';
    }
    return out;
}

static bool is_key_like(const char *name)
{
    for (const char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("_-. ", *at))
            return false;
    return *name;
}

static int take_value(void *context, const char *section, const char *name, const char *value,
                      int line)
{
    (void)section;
    struct reader *reader = context;
    size_t key;
    /* Not quoted back, since it may be the end of a wrapped URL with its password. */
    if (!is_key_like(name))
        return false;
    if (!reader->section_line)
        return FAIL(reader->error, ERROR_CONFIG,
                    "'%.40s' comes before any section, such as [broker]", name);
    if (!keys_find(reader->place.section, name, &key, reader->error))
        return false;

    int earlier = reader->set_on_line[key];
    bool own = reader->place.section < SECTION_COMMAND || earlier > reader->section_line;
    if (earlier && own)
        return FAIL(reader->error, ERROR_CONFIG, "%s is already set on line %d", name, earlier);
    reader->set_on_line[key] = line;
    return keys_set(&reader->place, key, value, reader->error);
}

static const char *folder_of(struct config *config, const char *path)
{
    char current[PATH_MAX];
    if (*path != '/')
        path =
            config_printf(config, "%s/%s", getcwd(current, sizeof current) ? current : ".", path);
    return config_printf(config, "%.*s", (int)(strrchr(path, '/') - path), path);
}

static bool parse(struct config *config, const char *path, struct span text, struct error *error)
{
    if (text_is_utf16(text))
        return FAIL(error, ERROR_CONFIG, "%s is saved as UTF-16; save it as UTF-8", path);
    struct reader reader = {
        .place = {.config = config, .folder = folder_of(config, path)},
        .path = path,
        .unread = text,
        .error = error,
    };
    error->kind = ERROR_NONE;
    if (ini_parse_stream(feed_line, &reader, take_value, &reader) != 0 && !error->kind)
        error_set(error, ERROR_CONFIG, "this is neither 'key = value', a [section] nor a comment");
    if (!error->kind)
        return true;
    error->kind = ERROR_CONFIG;
    return FAIL_WITHIN(error, "%s:%d", path, reader.line);
}

bool reader_read(struct config *config, const char *path, struct error *error)
{
    struct buffer text = {0};
    bool read = file_read(path, MAX_FILE_BYTES, &text)
                    ? parse(config, path, buffer_span(&text), error)
                    : FAIL_ERRNO(error, ERROR_CONFIG, "cannot read the configuration %s", path);
    buffer_free(&text);
    return read;
}
