#include "office/survey_cache.h"

#include "base/binary.h"
#include "base/units.h"
#include "fleet/history_topology.h"
#include "platform/file.h"
#include "platform/folder.h"
#include "runtime/report.h"
#include "store/whole_file.h"

#include <string.h>

/* Change it with the encoding of the reports, or with how they are parsed. */
#define NAME_FORMAT "fleet-1-%08x"
#define MOST_BYTES (256 * MIB)

enum {
    PATIENCE_MS = 2000,
};

static uint32_t add_line(uint32_t crc, const char *text)
{
    return binary_crc32(binary_crc32(crc, span_of(text)), span_of("\n"));
}

/* Each history has a file of its own. The keys' templates decide which device a report is from. */
static void add_path(struct buffer *out, const struct config *config)
{
    const struct url *url = &config->broker.urls.items[0];
    uint32_t crc = add_line(0, url_endpoint(url).text);
    crc = add_line(crc, url->vhost);
    crc = add_line(crc, history_name(config).text);
    crc = add_line(crc, config->commands.results_key_template);
    for (const struct schedule *each = config->schedules; each; each = each->next)
        if (each->sends_status)
            crc = add_line(crc, each->key_template);
    buffer_printf(out, "%s/" NAME_FORMAT, config->office.cache_folder, (unsigned)crc);
}

/* A stream that is made anew counts its offsets from 0 again, so they alone prove nothing. */
static bool check_newest(const struct config *config, struct history *history,
                         const struct last_reports *cached, bool *is_same, struct error *error)
{
    struct last_reports found = last_reports_empty();
    struct report_collector collector = {
        .config = config, .take = last_reports_take, .owner = &found};
    int64_t offset = cached->newest_offset;
    bool is_read = history_read_range(history, offset, offset, &collector, error);
    *is_same = found.newest_offset == offset && found.newest_checksum == cached->newest_checksum;
    report_collector_free(&collector);
    last_reports_free(&found);
    return is_read;
}

static bool take_contents(const struct config *config, struct history *history,
                          int64_t first_offset, struct span contents, struct last_reports *reports,
                          struct error *error)
{
    bool is_same = false;
    bool is_done = !last_reports_decode(reports, contents, first_offset) ||
                   reports->newest_offset < first_offset ||
                   check_newest(config, history, reports, &is_same, error);
    if (!is_same)
        last_reports_free(reports);
    return is_done;
}

bool survey_cache_load(const struct config *config, struct history *history, int64_t first_offset,
                       struct last_reports *reports, struct error *error)
{
    if (!config->office.cache_folder)
        return true;
    struct buffer path = {0};
    struct buffer contents = {0};
    add_path(&path, config);
    bool is_there = !path.failed && file_read(path.data, MOST_BYTES, &contents) &&
                    whole_file_take_checksum(&contents);
    bool is_done = !is_there || take_contents(config, history, first_offset, buffer_span(&contents),
                                              reports, error);
    buffer_free(&path);
    buffer_free(&contents);
    return is_done;
}

static bool write_file(const char *folder_path, const char *path, struct span contents)
{
    int folder = folder_make_parents(path) ? folder_open(folder_path) : -1;
    bool is_written = folder >= 0 && disk_lock(folder, PATIENCE_MS) &&
                      whole_file_write(folder, strrchr(path, '/') + 1, contents, DISK_WRITE);
    disk_close(&folder);
    return is_written;
}

void survey_cache_save(const struct config *config, const struct last_reports *reports)
{
    const char *folder = config->office.cache_folder;
    if (!folder)
        return;
    struct buffer path = {0};
    struct buffer contents = {0};
    add_path(&path, config);
    last_reports_encode(reports, &contents);
    whole_file_add_checksum(&contents);
    if (path.failed || contents.failed || !write_file(folder, path.data, buffer_span(&contents))) {
        struct error error;
        error_set_errno(&error, ERROR_IO, "cannot write the cache in %s", folder);
        report("warning: %s, so the next run reads all of this again", error.text);
    }
    buffer_free(&path);
    buffer_free(&contents);
}
