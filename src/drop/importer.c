#include "drop/importer.h"

#include "platform/change_watch.h"
#include "platform/clock.h"
#include "runtime/report.h"

#include <errno.h>
#include <inttypes.h>

enum {
    LONGEST_PAUSE_MS = 4000,
    SURVEY_TRIES = 3,
};

void importer_open(struct importer *importer, const struct config *config,
                   const struct state_dir *state, struct spool *spool, struct counters *counters)
{
    *importer = (struct importer){
        .services = {.config = config, .folder = state->drop, .spool = spool, .counters = counters},
        .state = state,
        .watch = -1,
        .has_work = true,
        .needs_survey = true,
        .survey = {.removes_stale = true},
    };
}

bool importer_start_watching(struct importer *importer, struct error *error)
{
    const char *state_dir = importer->services.config->state_dir;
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
    drop_survey_free(&importer->survey);
    import_queue_free(&importer->queue);
}

void importer_notice_files(struct importer *importer)
{
    importer->has_work = true;
    importer->has_arrivals = true;
}

void importer_watch(const struct importer *importer, struct poller *poller)
{
    poller_watch(poller, importer->watch, POLLIN);
    if (importer->has_work)
        poller_wake_by(poller, importer->pause.due_ms);
}

uint64_t importer_waiting_count(const struct importer *importer)
{
    return importer->tally.message_count;
}

bool importer_is_surveying(const struct importer *importer)
{
    return drop_survey_is_under_way(&importer->survey);
}

bool importer_is_busy(const struct importer *importer)
{
    return importer_is_surveying(importer) ||
           (importer_waiting_count(importer) && clock_uptime_ms() >= importer->pause.due_ms);
}

static void notice_arrival(void *context, const struct change *change)
{
    struct importer *importer = context;
    struct drop_file file;
    importer_notice_files(importer);
    if (drop_file_parse(change->name, &file) && file.turn + file.turn_span > importer->arrived_turn)
        importer->arrived_turn = file.turn + file.turn_span;
}

static bool read_arrivals(struct importer *importer)
{
    return importer->watch >= 0 && change_watch_read(importer->watch, notice_arrival, importer);
}

static bool is_small(const struct drop_tally *tally)
{
    return tally->entry_count < DROP_ENTRIES_IN_A_STEP;
}

static void prepare_survey(struct importer *importer)
{
    struct drop_file *irremovable = &importer->irremovable;
    /* Once it is gone, turns may start from the beginning. */
    if (*irremovable->name &&
        (drop_file_remove(importer->services.folder, irremovable) || errno == ENOENT))
        *irremovable->name = '\0';
    importer->survey.after = *irremovable->name ? irremovable : NULL;
    importer->has_arrivals = false;
    importer->arrived_turn = 0;
}

static bool take_survey_step(struct importer *importer, struct error *error)
{
    struct drop_survey *survey = &importer->survey;
    for (int tries = 1;; tries++) {
        if (!drop_survey_is_under_way(survey))
            prepare_survey(importer);
        if (!drop_survey_step(survey, importer->services.folder, error))
            return false;
        if (drop_survey_is_under_way(survey))
            return true;
        /* A listing can miss both names of a file that a sender renames meanwhile. */
        if (!read_arrivals(importer) || !is_small(&survey->tally) || tries == SURVEY_TRIES)
            break;
    }
    bool is_filled =
        import_queue_fill(&importer->queue, survey, &survey->tally.message_count, error);
    drop_survey_free(survey);
    if (!is_filled)
        return false;
    importer->tally = survey->tally;
    importer->needs_survey = false;
    return true;
}

static void count_progress(struct importer *importer, struct import_entry *entry)
{
    uint32_t passed_count = entry->reached.index - entry->file.imported_count;
    uint32_t lost_count = passed_count - entry->taken_count;
    if (lost_count)
        report("drop folder: %" PRIu32 " messages in %s are lost to damage", lost_count,
               entry->file.name);
    counters_add(importer->services.counters, COUNT_DAMAGED, lost_count);
    importer->tally.message_count -= passed_count;
    entry->file.imported_count = entry->reached.index;
    entry->taken_count = 0;
}

static void remove_file(struct importer *importer, struct import_entry *entry)
{
    int folder = importer->services.folder;
    uint64_t size_bytes = disk_examine(folder, entry->file.name).size_bytes;
    if (drop_file_remove(folder, &entry->file)) {
        drop_tally_subtract(&importer->tally, size_bytes);
        entry->is_removed = true;
    } else if (errno == ENOENT) {
        importer->needs_survey = true;
    } else {
        struct error error;
        error_set_errno(&error, ERROR_IO, "cannot remove %s", entry->file.name);
        trouble_log_add_first(&importer->troubles, "drop folder", &error);
        /* Surveys pass over all up to this file, so it has to wait until it is the first. */
        entry->is_removed = entry == &importer->queue.entries[importer->queue.first];
        if (entry->is_removed)
            importer->irremovable = entry->file;
    }
    import_queue_advance(&importer->queue);
}

/* Makes the drop folder say what the spool now has. */
static void record_progress(struct importer *importer)
{
    struct import_queue *queue = &importer->queue;
    bool has_changed = false;
    for (size_t i = queue->first; i < queue->count; i++) {
        struct import_entry *entry = &queue->entries[i];
        bool has_moved = entry->reached.index > entry->file.imported_count;
        bool is_finished = entry->reached.index == entry->file.count;
        if (entry->is_removed || (!has_moved && !is_finished))
            continue;
        count_progress(importer, entry);
        if (is_finished)
            remove_file(importer, entry);
        /* If this fails, the queue still knows, and only a restart repeats the messages. */
        else if (!drop_file_rename(importer->services.folder, entry->file.name, &entry->file))
            importer->needs_survey = true;
        has_changed = true;
    }
    /* So that a power cut does not bring the messages back. */
    if (has_changed)
        disk_sync_folder(importer->services.folder);
}

static void report_size(const struct importer *importer)
{
    spool_set_drop_folder_bytes(importer->services.spool, importer->tally.finished_bytes);
}

static bool import_some(struct importer *importer, struct error *error)
{
    /* What arrives comes last, so a large folder need not be surveyed again for that. */
    if (importer->has_arrivals && is_small(&importer->tally))
        importer->needs_survey = true;
    if (importer->needs_survey) {
        if (!take_survey_step(importer, error))
            return false;
        if (importer->needs_survey)
            return true;
        report_size(importer);
    }
    if (!importer->queue.count) {
        importer->has_work = importer->has_arrivals;
        importer->needs_survey = true;
        return true;
    }

    enum import_result result =
        import_step_run(&importer->services, &importer->queue, &importer->read_fault, error);
    importer->needs_survey = result == IMPORT_NEEDS_SURVEY;
    record_progress(importer);
    report_size(importer);
    return result != IMPORT_FAILED;
}

bool importer_step(struct importer *importer, const struct poller *poller)
{
    if (poller_is_ready(poller, importer->watch))
        read_arrivals(importer);
    if (!importer->has_work || clock_uptime_ms() < importer->pause.due_ms)
        return false;
    struct error error;
    if (import_some(importer, &error)) {
        backoff_reset(&importer->pause);
        if (!importer->has_work && !*importer->irremovable.name)
            trouble_log_end(&importer->troubles);
        return importer->has_work;
    }
    error_prefix(&error, "drop folder");
    trouble_log_add(&importer->troubles, &error);
    backoff_pause(&importer->pause, clock_uptime_ms(), LONGEST_PAUSE_MS);
    return false;
}

bool importer_enqueue(struct importer *importer, const struct drop_group *group,
                      struct error *error)
{
    if (importer->arrived_turn > importer->tally.last_turn)
        importer->tally.last_turn = importer->arrived_turn;
    bool is_put =
        drop_put(importer->state, importer->services.config, group, &importer->tally, error);
    report_size(importer);
    importer_notice_files(importer);
    return is_put;
}
