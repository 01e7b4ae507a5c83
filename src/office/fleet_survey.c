#include "office/fleet_survey.h"

#include "base/gzip.h"
#include "base/json_reader.h"
#include "base/units.h"

#include <string.h>

/* For a device that does not tell how often it sends its health. */
#define USUAL_INTERVAL_MS HOUR_MS
#define SILENCE_MARGIN_MS (10 * SECOND_MS)
#define MOST_EXPANDED_BYTES (4 * MIB)
/* A device's numbers may be anything, and a sum of such ones cannot overflow. */
#define LARGEST_FIGURE (INT64_C(1) << 53)

struct surveying {
    struct fleet_survey *survey;
    bool has_list;
    struct name_table left_out; /* of struct span */
};

static bool take_report(void *owner, const struct device_report *report, struct error *error)
{
    struct surveying *surveying = owner;
    struct name_table *devices = &surveying->survey->devices;
    struct span id = buffer_span(&report->device);
    struct surveyed_device *device =
        surveying->has_list ? name_table_find(devices, id) : name_table_add(devices, id);
    if (!device)
        return (surveying->has_list && name_table_add(&surveying->left_out, id)) ||
               FAIL_MEMORY(error);
    if (!report->is_health) {
        device->has_result = true;
        device->result_stamp = report->stamp;
        return true;
    }
    device->has_health = true;
    device->health_stamp = report->stamp;
    device->is_health_compressed = report->is_compressed;
    buffer_clear(&device->health);
    buffer_add(&device->health, buffer_span(&report->body));
    return !device->health.failed || FAIL_MEMORY(error);
}

static int64_t read_figure(struct span health, const char *path)
{
    int64_t figure = json_read_count(health, path);
    return figure <= LARGEST_FIGURE ? figure : -1;
}

/* A message that the device's own user has cancelled is no loss. */
static int64_t read_dropped(struct span health)
{
    static const char *const paths[] = {"dropped.expired", "dropped.overflow", "dropped.damaged"};
    int64_t sum = 0;
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        int64_t count = read_figure(health, paths[i]);
        if (count < 0)
            return -1;
        sum += count;
    }
    return sum;
}

/* A batch has a health message on each line. */
static struct span last_line(struct span text)
{
    while (text.size && text.data[text.size - 1] == '\n')
        text.size--;
    const char *newline = text.size ? memrchr(text.data, '\n', text.size) : NULL;
    return newline ? span_after(text, (size_t)(newline + 1 - text.data)) : text;
}

static void read_health(struct surveyed_device *device)
{
    static const char *const paths[FIGURE_COUNT] = {
        [FIGURE_PENDING] = "pending",
        [FIGURE_HELD] = "commands.held",
        [FIGURE_MONTH_BYTES] = "month.bytes",
        [FIGURE_CERTIFICATE_END] = "certificates.client.ends_ms",
        [FIGURE_CA_END] = "certificates.ca.ends_ms",
        [FIGURE_HEALTH_INTERVAL] = "health_interval_ms",
    };
    struct buffer expanded = {0};
    struct span health = buffer_span(&device->health);
    if (TARRY_WITH_GZIP && device->is_health_compressed &&
        gzip_expand(health, MOST_EXPANDED_BYTES, &expanded))
        health = buffer_span(&expanded);
    health = last_line(health);
    json_read_member(health, "version", &device->version);
    for (enum health_figure figure = 0; figure < FIGURE_COUNT; figure++)
        device->figures[figure] =
            figure == FIGURE_DROPPED ? read_dropped(health) : read_figure(health, paths[figure]);
    buffer_free(&expanded);
    buffer_free(&device->health);
}

static bool find_last_heard(struct surveyed_device *device, struct history *history,
                            struct error *error)
{
    int64_t result_ms = -1;
    device->heard_ms = -1;
    if (device->has_health &&
        !history_date(history, device->health_stamp, &device->heard_ms, error))
        return false;
    if (device->has_result && !history_date(history, device->result_stamp, &result_ms, error))
        return false;
    if (result_ms > device->heard_ms)
        device->heard_ms = result_ms;
    return true;
}

/* One health message may go missing, or be late by a whole interval. */
static int64_t longest_silence_ms(const struct surveyed_device *device)
{
    int64_t interval_ms = device->figures[FIGURE_HEALTH_INTERVAL];
    return 2 * (interval_ms > 0 ? interval_ms : USUAL_INTERVAL_MS) + SILENCE_MARGIN_MS;
}

static bool conclude(struct fleet_survey *survey, struct history *history, int64_t silent_ms,
                     struct error *error)
{
    for (size_t i = 0; i < name_table_count(&survey->devices); i++) {
        struct surveyed_device *device = name_table_at(&survey->devices, i);
        read_health(device);
        if (!find_last_heard(device, history, error))
            return false;
        int64_t limit_ms = silent_ms ? silent_ms : longest_silence_ms(device);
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
        .time_ms = history->opened_ms,
    };
    struct surveying surveying = {
        .survey = survey,
        .has_list = request->list != NULL,
        .left_out = {.record_bytes = sizeof(struct span)},
    };
    struct report_collector collector = {
        .config = config, .take = take_report, .owner = &surveying};
    bool is_taken = add_listed(survey, request, error) &&
                    history_read(history, request->since_ms, &collector, error) &&
                    conclude(survey, history, request->silent_ms, error);
    if (!request->key.data)
        survey->unlisted_count = name_table_count(&surveying.left_out);
    name_table_free(&surveying.left_out);
    report_collector_free(&collector);
    return is_taken;
}

void fleet_survey_free(struct fleet_survey *survey)
{
    for (size_t i = 0; i < name_table_count(&survey->devices); i++) {
        struct surveyed_device *device = name_table_at(&survey->devices, i);
        buffer_free(&device->version);
        buffer_free(&device->health);
    }
    name_table_free(&survey->devices);
}
