#include "state/timekeeper.h"

#include "platform/clock.h"
#include "platform/file.h"

#include <stdlib.h>

enum {
    /* Less than this is drift between two readings, and not worth a write to flash. */
    NOTABLE_STEP_MS = 50,
};

struct timekeeper timekeeper_start(struct counters *counters)
{
    uint64_t boot = clock_boot_id();
    return (struct timekeeper){
        .counters = counters,
        .boot = boot,
        .trusted = counters_boot_start_ms(counters, boot) != 0,
        .trusted_since_ms = clock_uptime_ms(),
    };
}

static bool is_set(const struct clock_setting *setting)
{
    if (setting->mode == CLOCK_MODE_FILE)
        return file_exists(setting->path);
    return setting->mode == CLOCK_MODE_TRUSTED || clock_is_synchronised();
}

void timekeeper_update(struct timekeeper *timekeeper, const struct clock_setting *setting)
{
    if (!timekeeper->trusted && is_set(setting)) {
        timekeeper->trusted = true;
        timekeeper->trusted_since_ms = clock_uptime_ms();
    }
    if (!timekeeper->trusted || !timekeeper->boot)
        return;
    struct instant now = timekeeper_now(timekeeper);
    int64_t start_ms = now.wall_ms - now.uptime_ms;
    /* If the process was preempted between the two readings, their difference is no step. */
    if (clock_uptime_ms() - now.uptime_ms <= 1 &&
        llabs(start_ms - counters_boot_start_ms(timekeeper->counters, now.boot)) > NOTABLE_STEP_MS)
        counters_set_boot_start(timekeeper->counters, now.boot, start_ms);
}

struct instant timekeeper_now(const struct timekeeper *timekeeper)
{
    struct instant now = {.boot = timekeeper->boot, .uptime_ms = clock_uptime_ms()};
    if (timekeeper->trusted)
        now.wall_ms = clock_wall_ms();
    return now;
}

int64_t timekeeper_known_since_ms(const struct timekeeper *timekeeper, struct instant now)
{
    return now.wall_ms - (now.uptime_ms - timekeeper->trusted_since_ms);
}

struct instant timekeeper_now_stateless(const struct clock_setting *setting)
{
    return timekeeper_now(
        &(struct timekeeper){.boot = clock_boot_id(), .trusted = is_set(setting)});
}

void timekeeper_date(const struct timekeeper *timekeeper, struct instant *then)
{
    int64_t start_ms = counters_boot_start_ms(timekeeper->counters, then->boot);
    /* A step forwards later in an earlier boot would otherwise count as time that has passed. */
    bool was_behind = then->boot != timekeeper->boot &&
                      then->wall_ms + NOTABLE_STEP_MS < start_ms + then->uptime_ms;
    if (start_ms && (!then->wall_ms || was_behind))
        then->wall_ms = start_ms + then->uptime_ms;
}
