#include "config/schedules.h"

#include "base/binary.h"
#include "base/units.h"
#include "config/handlers.h"
#include "platform/serial_port.h"

#include <string.h>

enum {
    /* The id of each run is the name, an @ and a time. */
    MAX_RECURRING_NAME_BYTES = 200,
};

const struct schedule schedule_defaults = {
    .is_enabled = true,
    .timeout_ms = 30 * SECOND_MS,
    .format = SCHEDULE_DEFAULT_FORMAT,
    .key = "<id>.<name>",
    .priority = PRIORITY_NORMAL,
};

static int count_sources(const struct schedule *schedule)
{
    int count = 0;
    if (schedule->file)
        count++;
    if (schedule->field_count)
        count++;
    if (schedule->stream)
        count++;
    if (schedule->exec)
        count++;
    if (schedule->sends_status)
        count++;
    if (schedule->command)
        count++;
    return count;
}

static const char *find_fault_in_times(const struct schedule *schedule)
{
    bool has_every = schedule->every_ms != 0;
    bool has_at = schedule->at.count != 0;
    if (has_every == has_at)
        return "needs either every or at";
    if (schedule->zone && !has_at && !schedule->is_aligned && !schedule->days && !schedule->command)
        return "has a zone, which goes with at, align or days";
    if (has_at && (schedule->is_aligned || schedule->offset_ms))
        return "has align or offset, which go with every";
    if (has_every && schedule->offset_ms >= schedule->every_ms)
        return "needs an offset that is shorter than every";
    if (schedule->days && schedule->every_ms > DAY_MS)
        return "has days, so every can be at most 1d";
    return NULL;
}

static const char *find_fault_in_stream(const struct schedule *schedule)
{
    if (!schedule->stream)
        return schedule->baud ? "has baud, which goes with stream" : NULL;
    if (schedule->baud && !serial_port_has_baud(schedule->baud))
        return "needs a standard baud, such as 9600 or 115200";
    if (schedule->lock)
        return "keeps its stream open, so it cannot take turns with a lock";
    for (const struct schedule *other = schedule->next; other; other = other->next)
        if (span_is(span_of(other->stream), schedule->stream))
            return "has the same stream as a later schedule, and each would get parts of the lines";
    return NULL;
}

static bool has_keys_of_a_reading(const struct schedule *schedule)
{
    const struct schedule *usual = &schedule_defaults;
    return schedule->timeout_ms != usual->timeout_ms || schedule->lock || schedule->deadband ||
           schedule->format != usual->format || schedule->batch_ms ||
           strcmp(schedule->key, usual->key) != 0 || schedule->content_type ||
           schedule->priority != usual->priority || schedule->delay_ms || schedule->spread_ms;
}

static const char *find_fault_in_command(const struct config *config,
                                         const struct schedule *schedule)
{
    if (!schedule->command)
        return schedule->body || schedule->catch_up_ms
                   ? "has body or catch_up, which go with command"
                   : NULL;
    const struct handler *handler = handlers_find(&config->commands, span_of(schedule->command));
    if (!handler || handler->is_built_in)
        return "has a command that no [command] section has as its name";
    if (schedule->every_ms % SECOND_MS || schedule->offset_ms % SECOND_MS)
        return "has a command, so every and offset are whole seconds";
    if (schedule->catch_up_ms % SECOND_MS || schedule->expire_ms % SECOND_MS)
        return "has a command, so catch_up and expire are whole seconds; give them a unit, like 2h";
    if (strlen(schedule->name) > MAX_RECURRING_NAME_BYTES)
        return "has a command, so its name is at most 200 bytes";
    if (has_keys_of_a_reading(schedule))
        return "has a command, so besides its times it takes only body, catch_up and expire";
    return NULL;
}

static const char *find_fault(const struct config *config, const struct schedule *schedule)
{
    bool has_format = schedule->format != SCHEDULE_DEFAULT_FORMAT && schedule->format != LINE_RAW;
    const char *fault = find_fault_in_times(schedule);
    if (fault)
        return fault;
    if (count_sources(schedule) != 1)
        return "needs exactly one of file, exec and status, or else a stream, fields or a command";
    if (schedule->field_count && schedule->format == LINE_RAW)
        return "has fields, so its format is json, csv or influx";
    if (schedule->sends_status && (has_format || schedule->deadband || schedule->lock))
        return "sends the status, which takes no format, deadband or lock";
    if (schedule->success && !schedule->exec)
        return "has success, which goes with exec";
    if (schedule->max_silence_ms && !schedule->deadband)
        return "has max_silence, which goes with deadband";
    if (TARRY_WITH_RECURRING && find_fault_in_command(config, schedule))
        return find_fault_in_command(config, schedule);
    return TARRY_WITH_STREAMS ? find_fault_in_stream(schedule) : NULL;
}

void schedules_remove_disabled(struct config *config)
{
    struct schedule **place = &config->schedules;
    while (*place) {
        if ((*place)->is_enabled)
            place = &(*place)->next;
        else
            *place = (*place)->next;
    }
}

bool schedule_has_source(const struct schedule *schedule)
{
    return count_sources(schedule) > 0;
}

bool schedules_check(const struct config *config, struct error *error)
{
    for (const struct schedule *schedule = config->schedules; schedule; schedule = schedule->next)
        if (find_fault(config, schedule))
            return FAIL(error, ERROR_CONFIG, "%s: [schedule %s] %s", schedule->origin,
                        schedule->name, find_fault(config, schedule));
    return true;
}

static int64_t share_of_spread_ms(const struct schedule *schedule, const char *id)
{
    return binary_share(binary_crc32(binary_crc32(0, span_of(id)), span_of(schedule->name)),
                        schedule->spread_ms);
}

bool schedules_identify(struct config *config, struct error *error)
{
    for (struct schedule **place = &config->schedules; *place; place = &(*place)->next) {
        struct schedule *schedule = config_allocate(config, sizeof *schedule);
        *schedule = **place;
        *place = schedule;
        if (schedule->format == SCHEDULE_DEFAULT_FORMAT)
            schedule->format = schedule->field_count ? LINE_JSON : LINE_RAW;
        if (schedule->command) {
            /* It goes by the clock, so that a restart can neither add nor lose a run. */
            schedule->is_aligned = schedule->every_ms != 0;
            schedule->key = NULL;
            continue;
        }
        schedule->key_template = config_replace(config, schedule->key, "<name>", schedule->name);
        schedule->key = config_replace(config, schedule->key_template, "<id>", config->id);

        /* Check the longest possible delay, so that every device accepts or refuses alike. */
        struct message message = schedule_message(schedule);
        message.delay_ms += schedule->spread_ms;
        if (!config_admits(config, &message, error)) {
            error->kind = ERROR_CONFIG;
            return FAIL_WITHIN(error, "%s: [schedule %s]", schedule->origin, schedule->name);
        }
        schedule->delay_ms += share_of_spread_ms(schedule, config->id);
    }
    return true;
}

static const char *content_type_of(const struct schedule *schedule)
{
    static const char *const types[LINE_FORMAT_COUNT] = {
        [LINE_JSON] = "application/x-ndjson",
        [LINE_CSV] = "text/csv",
        [LINE_INFLUX] = "text/plain",
    };
    if (schedule->content_type)
        return schedule->content_type;
    if (schedule->sends_status)
        return schedule->batch_ms ? types[LINE_JSON] : "application/json";
    return types[schedule->format];
}

struct message schedule_message(const struct schedule *schedule)
{
    return (struct message){
        .key = span_of(schedule->key),
        .type = span_of(schedule->sends_status ? HEALTH_TYPE : NULL),
        .content_type = span_of(content_type_of(schedule)),
        .format = schedule->format,
        .priority = schedule->priority,
        .delay_ms = schedule->delay_ms,
        .expire_ms = schedule->expire_ms,
        .batch_ms = schedule->batch_ms,
    };
}

int64_t schedules_health_interval_ms(const struct config *config)
{
    int64_t link_ms = config->upload.interval_ms;
    if (config->upload.windows.count && (!link_ms || link_ms > DAY_MS))
        link_ms = DAY_MS;
    int64_t shortest_ms = 0;
    for (const struct schedule *each = config->schedules; each; each = each->next) {
        int64_t interval_ms = each->every_ms ? each->every_ms : DAY_MS;
        if (each->days)
            interval_ms = 7 * DAY_MS;
        interval_ms += each->delay_ms + each->batch_ms;
        if (each->priority != PRIORITY_HIGH)
            interval_ms += link_ms;
        if (each->sends_status && (!shortest_ms || interval_ms < shortest_ms))
            shortest_ms = interval_ms;
    }
    return shortest_ms;
}

size_t schedule_value_count(const struct schedule *schedule)
{
    return schedule->field_count ? schedule->field_count : 1;
}

struct sensor_field schedule_field(const struct schedule *schedule, size_t index)
{
    if (schedule->field_count)
        return schedule->fields[index];
    return (struct sensor_field){
        .name = "value",
        .path = schedule->stream ? schedule->stream : schedule->file,
    };
}
