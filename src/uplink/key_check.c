#include "uplink/key_check.h"

#include "config/schedules.h"
#include "uplink/router.h"

struct used_key {
    const char *setting;
    const char *schedule; /* its name, or "" */
    struct span key;      /* its data is NULL if the setting is not in use */
    struct name exchange;
};

/* Returns false after the last. */
static bool find_key(const struct config *config, size_t index, struct used_key *used)
{
    struct message message = {0};
    used->schedule = "";
    if (index == 0) {
        used->setting = "[publish] key";
        message.key = span_of(*config->default_key ? config->default_key : NULL);
        /* No probe takes that way, so its permission is tried even with no key to go by. */
        if (!message.key.data && config->destinations[TARGET_TELEMETRY].skips_ladder) {
            used->setting = "[publish] skip_ladder";
            message.key = span_of(config->id);
        }
    } else if (index == 1) {
        const struct command_settings *commands = &config->commands;
        used->setting = "[commands] results";
        message.type = span_of(RESULT_TYPE);
        message.key =
            span_of(commands->handlers && *commands->results_key ? commands->results_key : NULL);
    } else {
        const struct schedule *schedule = config->schedules;
        for (size_t i = 2; schedule && i < index; i++)
            schedule = schedule->next;
        if (!schedule)
            return false;
        used->setting = "the schedule ";
        used->schedule = schedule->name;
        message = schedule_message(schedule);
    }
    used->key = message.key;
    used->exchange =
        router_exchange(&config->destinations[TARGET_TELEMETRY], &message, (struct instant){0});
    return true;
}

static void probe_from(struct key_screen *screen, const struct config *config, size_t index)
{
    if (!key_screen_start_group(screen))
        return;
    struct used_key used;
    for (; find_key(config, index, &used); index++)
        if (used.key.data && !key_screen_probe(screen, used.exchange.text, used.key))
            return;
}

enum progress key_check_step(struct key_check *check, struct key_screen *screen,
                             const struct config *config, struct error *error)
{
    if (key_screen_is_busy(screen))
        return PROGRESS_WAITING;
    struct used_key used;
    for (; find_key(config, check->passed_count, &used); check->passed_count++) {
        enum key_verdict verdict =
            used.key.data ? key_screen_verdict(screen, used.exchange.text, used.key) : KEY_ALLOWED;
        if (verdict == KEY_FORBIDDEN) {
            error_set(error, ERROR_LOGIN_PERMISSION,
                      "%s%s: the login may not publish to %s with the key '%.*s'", used.setting,
                      used.schedule, used.exchange.text, SPAN_ARGS(used.key));
            return PROGRESS_FAILED;
        }
        if (verdict == KEY_ALLOWED)
            continue;
        probe_from(screen, config, check->passed_count);
        check->is_incomplete = !key_screen_is_busy(screen);
        return check->is_incomplete ? PROGRESS_DONE : PROGRESS_WAITING;
    }
    return PROGRESS_DONE;
}
