#include "config/schedules.h"

#include "base/binary.h"

static bool has_one_source(const struct schedule *schedule)
{
    int count = 0;
    if (schedule->file)
        count++;
    if (schedule->exec)
        count++;
    if (schedule->sends_status)
        count++;
    return count == 1;
}

static const char *find_fault(const struct schedule *schedule)
{
    bool has_every = schedule->every_ms != 0;
    bool has_at = schedule->at.count != 0;
    if (has_every == has_at)
        return "needs either every or at";
    if (schedule->zone && !has_at)
        return "has a zone, which goes with at";
    if (!has_one_source(schedule))
        return "needs exactly one of file, exec and status";
    return NULL;
}

bool schedules_check(const struct config *config, struct error *error)
{
    for (const struct schedule *schedule = config->schedules; schedule; schedule = schedule->next)
        if (find_fault(schedule))
            return FAIL(error, ERROR_CONFIG, "%s: [schedule %s] %s", schedule->origin,
                        schedule->name, find_fault(schedule));
    return true;
}

static int64_t offset_ms(const struct schedule *schedule, const char *id)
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
        schedule->key = config_replace(config, schedule->key, "<name>", schedule->name);
        schedule->key = config_replace(config, schedule->key, "<id>", config->id);

        /* Check the longest possible delay, so that every device accepts or refuses alike. */
        struct message message = schedule_message(schedule);
        message.delay_ms += schedule->spread_ms;
        if (!config_admits(config, &message, error)) {
            error->kind = ERROR_CONFIG;
            return FAIL_WITHIN(error, "%s: [schedule %s]", schedule->origin, schedule->name);
        }
        schedule->delay_ms += offset_ms(schedule, config->id);
    }
    return true;
}

struct message schedule_message(const struct schedule *schedule)
{
    bool is_json = schedule->sends_status && !schedule->content_type;
    return (struct message){
        .key = span_of(schedule->key),
        .type = span_of(schedule->sends_status ? HEALTH_TYPE : NULL),
        .content_type = span_of(is_json ? "application/json" : schedule->content_type),
        .priority = schedule->priority,
        .delay_ms = schedule->delay_ms,
        .expire_ms = schedule->expire_ms,
    };
}
