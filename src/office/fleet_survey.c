#include "office/fleet_survey.h"

#include "base/units.h"
#include "office/survey_cache.h"
#include "runtime/report.h"

#include <inttypes.h>

/* For a device that does not tell how often it sends its health. */
#define USUAL_INTERVAL_MS HOUR_MS
#define SILENCE_MARGIN_MS (10 * SECOND_MS)

enum {
    /* A round is a stretch of the history in which each listed device is likely to be found. */
    SMALLEST_ROUND = 1024,
    MOST_ROUNDS = 3,
    /* More than this take some seconds. */
    MOST_READ_IN_SILENCE = 50000,
};

/* Reading */

static bool has_all_health(const struct fleet_survey *survey, int64_t first_offset)
{
    for (size_t i = 0; i < name_table_count(&survey->devices); i++) {
        const struct surveyed_device *device = name_table_at(&survey->devices, i);
        const struct last_report *last = name_table_find(&survey->reports.devices, device->id);
        if (!last || last->health.offset < first_offset)
            return false;
    }
    return true;
}

/* The broker hands a stream out slowly, so this reads as little as gives the same answer: nothing
 * that is in the cache, and only the newest part if every listed device is in that. */
static bool read_history(struct fleet_survey *survey, const struct device_list *list,
                         struct history *history, struct report_collector *collector,
                         struct error *error)
{
    int64_t first;
    if (!history_find_offset(history, HISTORY_ANY_AGE_MS, &first, error) ||
        !survey_cache_load(collector->config, history, first, &survey->reports, error))
        return false;
    if (survey->reports.newest_offset >= first)
        first = survey->reports.newest_offset + 1;
    int64_t last = history_last_offset(history);
    int64_t round_size = list ? (int64_t)(list->count + list->count / 8) + SMALLEST_ROUND : 0;
    for (int round = 0; list && round < MOST_ROUNDS && last - round_size >= first; round++) {
        if (!history_read_range(history, last - round_size + 1, last, collector, error))
            return false;
        last -= round_size;
        if (has_all_health(survey, last + 1))
            return true;
    }
    if (last - first > MOST_READ_IN_SILENCE)
        report("note: reading %" PRId64 " messages; the next run reads only newer ones",
               last - first + 1);
    if (!history_read_range(history, first, last, collector, error))
        return false;
    last_reports_parse(&survey->reports);
    if (survey->reports.newest_offset >= first)
        survey_cache_save(collector->config, &survey->reports);
    return true;
}

/* Concluding */

static bool note_heard(struct surveyed_device *device, struct report_stamp stamp,
                       struct history *history, struct error *error)
{
    int64_t time_ms = -1;
    if (stamp.offset >= 0 && !history_date(history, stamp, &time_ms, error))
        return false;
    if (time_ms > device->heard_ms)
        device->heard_ms = time_ms;
    return true;
}

/* One health message may go missing, or be late by a whole interval. */
static int64_t longest_silence_ms(const struct surveyed_device *device)
{
    int64_t interval_ms = device->figures[FIGURE_HEALTH_INTERVAL];
    return 2 * (interval_ms > 0 ? interval_ms : USUAL_INTERVAL_MS) + SILENCE_MARGIN_MS;
}

static bool fill_row(struct surveyed_device *device, const struct last_report *last,
                     struct history *history, struct error *error)
{
    device->heard_ms = -1;
    for (enum health_figure figure = 0; figure < FIGURE_COUNT; figure++)
        device->figures[figure] = last ? last->figures[figure] : -1;
    if (!last)
        return true;
    device->version = buffer_span(&last->version);
    return note_heard(device, last->health, history, error) &&
           note_heard(device, last->result, history, error);
}

static bool conclude(struct fleet_survey *survey, const struct survey_request *request,
                     struct history *history, struct error *error)
{
    const struct name_table *heard = &survey->reports.devices;
    last_reports_parse(&survey->reports);
    for (size_t i = 0; i < name_table_count(heard); i++) {
        const struct last_report *last = name_table_at(heard, i);
        if (!request->list && !name_table_add(&survey->devices, last->device))
            return FAIL_MEMORY(error);
        if (!request->key.data && !name_table_find(&survey->devices, last->device))
            survey->unlisted_count++;
    }
    for (size_t i = 0; i < name_table_count(&survey->devices); i++) {
        struct surveyed_device *device = name_table_at(&survey->devices, i);
        if (!fill_row(device, name_table_find(heard, device->id), history, error))
            return false;
        int64_t limit_ms = request->silent_ms ? request->silent_ms : longest_silence_ms(device);
        device->is_silent = device->heard_ms < 0 || survey->time_ms - device->heard_ms > limit_ms;
    }
    name_table_sort(&survey->devices);
    return true;
}

static bool add_listed(struct fleet_survey *survey, const struct survey_request *request,
                       struct error *error)
{
    for (size_t i = 0; request->list && i < request->list->count; i++) {
        const struct listed_device *listed = &request->list->items[i];
        bool is_wanted = !request->key.data || listed_device_has_key(listed, request->key);
        if (is_wanted && !name_table_add(&survey->devices, span_of(listed->id)))
            return FAIL_MEMORY(error);
    }
    return true;
}

bool fleet_survey_take(struct fleet_survey *survey, const struct config *config,
                       struct history *history, const struct survey_request *request,
                       struct error *error)
{
    *survey = (struct fleet_survey){
        .devices = {.record_bytes = sizeof(struct surveyed_device)},
        .reports = last_reports_empty(),
        .time_ms = history->opened_ms,
        .since_ms = request->since_ms,
    };
    struct report_collector collector = {
        .config = config, .take = last_reports_take, .owner = &survey->reports};
    bool is_taken =
        add_listed(survey, request, error) &&
        (request->since_ms ? history_read(history, request->since_ms, &collector, error)
                           : read_history(survey, request->list, history, &collector, error)) &&
        conclude(survey, request, history, error);
    report_collector_free(&collector);
    return is_taken;
}

void fleet_survey_free(struct fleet_survey *survey)
{
    name_table_free(&survey->devices);
    last_reports_free(&survey->reports);
}
