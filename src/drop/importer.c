#include "drop/importer.h"

#include "platform/change_watch.h"
#include "platform/clock.h"
#include "platform/disk.h"
#include "runtime/report.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

enum {
    TURN_MS = 100,
    LONGEST_PAUSE_MS = 4000,
};

void importer_open(struct importer *importer, const struct config *config,
                   const struct state_dir *state, struct spool *spool, struct counters *counters)
{
    *importer = (struct importer){
        .config = config,
        .state = state,
        .spool = spool,
        .counters = counters,
        .watch = -1,
        .has_work = true,
    };
}

bool importer_start_watching(struct importer *importer, struct error *error)
{
    const char *state_dir = importer->config->state_dir;
    struct buffer path = {0};
    buffer_printf(&path, "%s/drop", state_dir);
    importer->watch = change_watch_open();
    bool is_watched = importer->watch >= 0 && !path.failed &&
                      change_watch_add(importer->watch, path.data, CHANGE_ENTRY_ARRIVES);
    if (!is_watched)
        error_set_errno(error, ERROR_SYSTEM, "cannot watch the drop folder in %s", state_dir);
    buffer_free(&path);
    return is_watched;
}

void importer_close(struct importer *importer)
{
    disk_close(&importer->watch);
}

void importer_notice_files(struct importer *importer)
{
    importer->has_work = true;
}

void importer_watch(const struct importer *importer, struct poller *poller)
{
    poller_watch(poller, importer->watch, POLLIN);
    if (importer->has_work)
        poller_wake_by(poller, importer->pause.due_ms);
}

uint64_t importer_waiting_count(const struct importer *importer)
{
    return importer->waiting_count;
}

static void set_waiting_bytes(struct importer *importer, uint64_t size_bytes)
{
    importer->waiting_bytes = size_bytes;
    spool_set_drop_folder_bytes(importer->spool, size_bytes);
}

static bool import_message(struct importer *importer, struct message *message, struct error *error)
{
    config_default_key(importer->config, message);
    if (spool_import(importer->spool, message, error))
        return true;
    if (error->kind != ERROR_BAD_DATA)
        return false;
    report("drop folder: %s, and is dropped", error->text);
    counters_add(importer->counters, COUNT_OVERFLOW, 1);
    return true;
}

/* Leaves `search` after the last record that is dealt with, and adds those imported to `*count`. */
static bool import_records(struct importer *importer, struct segment_search *search,
                           uint64_t *count, struct error *error)
{
    struct buffer record = {0};
    bool going = true;
    while (going) {
        struct segment_search next = *search;
        enum segment_result result = segment_read(&next, &record);
        if (result == SEGMENT_EXHAUSTED)
            break;
        struct message message;
        if (result == SEGMENT_FAILED) {
            read_fault_note(&importer->read_fault, search->segment.salt, importer->state->drop);
            going = FAIL_ERRNO(error, ERROR_IO, "cannot read a file");
        } else if (next.is_tombstone) {
            counters_add(importer->counters, COUNT_CANCELLED, 1);
            ++*count;
        } else if (drop_decode(buffer_span(&record), next.serial, &message) && message.id.size) {
            going = import_message(importer, &message, error);
            if (going)
                ++*count;
        }
        if (going) {
            segment_pass_record(&next, record.size);
            *search = next;
        }
    }
    buffer_free(&record);
    return going;
}

/* Returns whether the file is done with. */
static bool import_file(struct importer *importer, const struct drop_name *name,
                        struct error *error)
{
    struct import_mark *mark = &importer->mark;
    if (strcmp(mark->name.text, name->text) != 0)
        *mark = (struct import_mark){.name = *name};
    struct segment_search search = drop_search(name, -1);
    search.offset = mark->offset;
    search.index = mark->index;
    /* Whoever may send can write any file here, but must not decide how much memory is taken. */
    search.size_limit = (uint64_t)importer->config->spool.max_size_bytes;
    search.skip_unreadable = read_fault_is_damage(&importer->read_fault, search.segment.salt);
    search.file = disk_open(importer->state->drop, name->text, DISK_READ_FOREIGN);
    /* A link, or a file that is kept from the agent, holds no message. */
    if (search.file < 0 && errno != ELOOP && errno != EACCES && errno != ENXIO &&
        (!search.skip_unreadable || read_fault_is_elsewhere())) {
        read_fault_note(&importer->read_fault, search.segment.salt, importer->state->drop);
        if (errno == ENOENT)
            return true;
        return FAIL_ERRNO(error, ERROR_IO, "cannot open %s", name->text);
    }

    uint64_t count = 0;
    bool whole = true;
    spool_begin(importer->spool);
    if (search.file >= 0)
        whole = import_records(importer, &search, &count, error);
    disk_close(&search.file);
    if (!spool_commit(importer->spool, error))
        return false;

    uint64_t reached = whole ? search.index_limit : search.index;
    uint64_t lost = reached - mark->index - count;
    if (lost)
        report("drop folder: %" PRIu64 " messages in %s are lost to damage", lost, name->text);
    counters_add(importer->counters, COUNT_DAMAGED, lost);
    importer->waiting_count -= reached - mark->index;
    *mark = (struct import_mark){.name = *name, .offset = search.offset, .index = reached};
    if (!whole)
        return false;

    int64_t size_bytes = disk_size(importer->state->drop, name->text);
    if (!drop_remove(importer->state->drop, name)) {
        importer->irremovable = *name;
        return FAIL_ERRNO(error, ERROR_IO, "cannot remove %s", name->text);
    }
    if (size_bytes > 0 && (uint64_t)size_bytes <= importer->waiting_bytes)
        set_waiting_bytes(importer, importer->waiting_bytes - (uint64_t)size_bytes);
    return true;
}

static bool import_some(struct importer *importer, struct error *error)
{
    struct drop_survey survey;
    if (!importer->waiting_count)
        drop_remove_stale(importer->state->drop);
    struct drop_name *irremovable = &importer->irremovable;
    if (*irremovable->text) {
        /* Once it is gone, turns may start from the beginning. */
        if (drop_remove(importer->state->drop, irremovable) || errno == ENOENT)
            *irremovable->text = '\0';
    }
    if (!drop_survey(importer->state->drop, irremovable->text, &survey, error))
        return false;
    set_waiting_bytes(importer, survey.finished_bytes);
    importer->waiting_count = survey.message_count;
    importer->has_work = survey.name_count > 0;
    if (importer->has_work && strcmp(importer->mark.name.text, survey.names[0].text) == 0)
        importer->waiting_count -= importer->mark.index;

    int64_t end_ms = clock_uptime_ms() + TURN_MS;
    for (size_t i = 0; i < survey.name_count && clock_uptime_ms() < end_ms; i++)
        if (!import_file(importer, &survey.names[i], error))
            return false;
    /* So that a power cut does not bring the files back. */
    if (importer->has_work)
        disk_sync_folder(importer->state->drop);
    return true;
}

static void notice_arrival(void *importer, const struct change *change)
{
    (void)change;
    importer_notice_files(importer);
}

bool importer_step(struct importer *importer, const struct poller *poller)
{
    if (poller_is_ready(poller, importer->watch))
        change_watch_read(importer->watch, notice_arrival, importer);
    if (!importer->has_work || clock_uptime_ms() < importer->pause.due_ms)
        return false;
    struct error error;
    if (import_some(importer, &error)) {
        backoff_reset(&importer->pause);
        if (!importer->has_work)
            trouble_log_end(&importer->troubles);
        return importer->has_work;
    }
    error_prefix(&error, "drop folder");
    trouble_log_add(&importer->troubles, &error);
    backoff_pause(&importer->pause, clock_uptime_ms(), LONGEST_PAUSE_MS);
    return false;
}

bool importer_enqueue(struct importer *importer, struct span requests, size_t message_count,
                      struct instant now, struct error *error)
{
    if (!drop_put(importer->state, importer->config, requests, message_count, now, error))
        return false;
    importer->waiting_count += message_count;
    importer->has_work = true;
    return true;
}
