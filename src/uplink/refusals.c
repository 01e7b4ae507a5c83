#include "uplink/refusals.h"

#include "base/units.h"
#include "net/credentials.h"
#include "platform/clock.h"

#include <stdlib.h>

enum {
    /* Without an upload interval, this is the longest pause. With one, a new high-priority message
     * cuts a pause down to this. */
    USUAL_PAUSE_MS = 15 * MINUTE_MS,
    /* It polls, because a watch on a file misses a symbolic link that changes along its path. */
    LOOK_INTERVAL_MS = 1000,
};

static uint32_t bit_of(size_t url_index)
{
    return UINT32_C(1) << url_index % 32;
}

static struct login_conditions read_conditions(const struct config *config, int64_t now_ms)
{
    return (struct login_conditions){.secrets = credentials_stamp(&config->broker),
                                     .boot_start_ms = clock_wall_ms() - now_ms};
}

static bool have_conditions_changed(const struct refusals *refusals, const struct config *config,
                                    int64_t now_ms)
{
    struct login_conditions conditions = read_conditions(config, now_ms);
    return conditions.secrets != refusals->tried.secrets ||
           llabs(conditions.boot_start_ms - refusals->tried.boot_start_ms) > MINUTE_MS;
}

void refusals_note_try(struct refusals *refusals, const struct config *config, uint64_t high_mark,
                       int64_t now_ms)
{
    /* A try of another URL says nothing about those that are held back. */
    if (refusals->urls)
        return;
    refusals->tried = read_conditions(config, now_ms);
    refusals->tried_ms = now_ms;
    refusals->tried_high_mark = high_mark;
}

void refusals_add(struct refusals *refusals, const struct config *config, size_t url_index,
                  int64_t now_ms)
{
    int64_t interval_ms = config->upload.interval_ms;
    int64_t longest_ms = interval_ms ? interval_ms : USUAL_PAUSE_MS;
    if (!refusals->urls)
        backoff_pause(&refusals->pause, now_ms, longest_ms);
    refusals->urls |= bit_of(url_index);
}

static int64_t next_look_ms(const struct refusals *refusals)
{
    int64_t usual_ms = refusals->looked_ms + LOOK_INTERVAL_MS;
    return usual_ms < refusals->pause.due_ms ? usual_ms : refusals->pause.due_ms;
}

bool refusals_step(struct refusals *refusals, const struct config *config, uint64_t high_mark,
                   int64_t now_ms)
{
    if (!refusals->urls || now_ms < next_look_ms(refusals))
        return false;
    refusals->looked_ms = now_ms;
    if (have_conditions_changed(refusals, config, now_ms)) {
        refusals_reset(refusals);
        return true;
    }
    bool has_new_high = high_mark && high_mark != refusals->tried_high_mark;
    if (now_ms >= refusals->pause.due_ms ||
        (has_new_high && now_ms >= refusals->tried_ms + USUAL_PAUSE_MS))
        refusals->urls = 0;
    return false;
}

void refusals_reset(struct refusals *refusals)
{
    refusals->urls = 0;
    backoff_reset(&refusals->pause);
}

void refusals_watch(const struct refusals *refusals, struct poller *poller)
{
    if (refusals->urls)
        poller_wake_by(poller, next_look_ms(refusals));
}

bool refusals_hold_back(const struct refusals *refusals, size_t url_index)
{
    return TARRY_WITH_BYTE_BUDGET && refusals->urls & bit_of(url_index);
}

bool refusals_hold_back_all(const struct refusals *refusals, const struct config *config)
{
    for (size_t i = 0; i < config->broker.urls.count; i++)
        if (!refusals_hold_back(refusals, i))
            return false;
    return true;
}
