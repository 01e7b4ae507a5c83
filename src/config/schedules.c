#include "config/schedules.h"

#include "base/binary.h"

static const char *find_fault(const struct schedule *schedule)
{
    if (!schedule->every_ms == !schedule->at.count)
        return "needs either every or at";
    if (schedule->zone && !schedule->at.count)
        return "has a zone, which goes with at";
    if ((schedule->file != NULL) + (schedule->exec != NULL) + schedule->sends_status != 1)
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

        /* At its longest, so that what is refused on one device is refused on all. */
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
        .priority = (enum priority)schedule->priority,
        .delay_ms = schedule->delay_ms,
        .expire_ms = schedule->expire_ms,
    };
}
