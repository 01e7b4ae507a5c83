#include "state/byte_budget.h"

#include "base/units.h"
#include "platform/zone.h"

#include <time.h>

#define LONGEST_MONTH_MS (32 * DAY_MS)

enum {
    /* A board may lose its power soon after each start. So the count is saved often at first, and
     * a power cut loses at most this share of what the run has added. */
    SHARES_OF_A_RUN = 8,
    LEAST_UNSAVED_BYTES = 4 * 1024,
    /* In a long run it loses at most the larger of these two. */
    USUAL_UNSAVED_BYTES = 32 * 1024,
    SHARES_OF_A_MONTH = 128,
    /* At the longest pause, tries that fail would take this share of a month's bytes. */
    SHARES_FOR_TRIES = 4,
};

static int64_t clamp(int64_t value, int64_t least, int64_t most)
{
    if (value < least)
        return least;
    return value < most ? value : most;
}

struct byte_budget byte_budget_load(const struct counters *counters,
                                    const struct upload_settings *settings, int64_t now_ms)
{
    return (struct byte_budget){
        .settings = settings,
        .used_bytes = counters_total(counters, BUDGET_USED_BYTES),
        .age_ms = (int64_t)counters_total(counters, BUDGET_AGE_MS),
        .month = (int32_t)counters_total(counters, BUDGET_MONTH),
        .clock_month = (int32_t)counters_total(counters, BUDGET_CLOCK_MONTH),
        .loaded_ms = now_ms,
        .advanced_ms = now_ms,
        .saved_ms = now_ms,
    };
}

static void begin_month(struct byte_budget *budget, int32_t month)
{
    budget->used_bytes = 0;
    budget->age_ms = 0;
    budget->month = month;
    budget->has_begun_month = true;
    budget->needs_saving = true;
}

/* Returns the number of the month, and gives its end by the zone's present offset. */
static int32_t read_calendar(const char *zone, int64_t wall_ms, int64_t *end_ms)
{
    int32_t offset_s = zone_offset_s(zone, wall_ms / SECOND_MS);
    time_t local_s = (time_t)(wall_ms / SECOND_MS + offset_s);
    struct tm today = {0};
    gmtime_r(&local_s, &today);
    struct tm next = {.tm_year = today.tm_year, .tm_mon = today.tm_mon + 1, .tm_mday = 1};
    *end_ms = ((int64_t)timegm(&next) - offset_s) * SECOND_MS;
    return 12 * (today.tm_year + 1900) + today.tm_mon;
}

/* It looks each hour, because the zone's offset can change. */
static int64_t next_look_ms(const struct byte_budget *budget)
{
    return clamp(budget->looked.wall_ms + HOUR_MS, 0, budget->calendar_end_ms);
}

static bool is_new_month(const struct byte_budget *budget, int32_t shown, struct instant now)
{
    int64_t step_ms =
        (now.wall_ms - budget->looked.wall_ms) - (now.uptime_ms - budget->looked.uptime_ms);
    if (budget->has_begun_month && step_ms > DAY_MS)
        return false;
    /* After a wrong step into the future, the months that really pass are before the budget's. */
    return shown > budget->month || (shown < budget->month && shown == budget->clock_month + 1);
}

static void follow_calendar(struct byte_budget *budget, struct instant now)
{
    int32_t shown = read_calendar(budget->settings->zone, now.wall_ms, &budget->calendar_end_ms);
    if (!budget->month) {
        /* What was counted with no date is taken to be of this month. */
        budget->month = shown;
        budget->age_ms = 0;
    } else if (shown != budget->clock_month && is_new_month(budget, shown, now)) {
        begin_month(budget, shown);
    }
    budget->clock_month = shown;
    budget->looked = now;
}

void byte_budget_advance(struct byte_budget *budget, struct instant now)
{
    budget->age_ms += now.uptime_ms - budget->advanced_ms;
    budget->advanced_ms = now.uptime_ms;
    if (now.wall_ms &&
        (now.wall_ms < budget->looked.wall_ms || now.wall_ms >= next_look_ms(budget)))
        follow_calendar(budget, now);
    if (budget->age_ms >= LONGEST_MONTH_MS)
        begin_month(budget, now.wall_ms ? budget->clock_month : 0);
}

void byte_budget_spend(struct byte_budget *budget, uint64_t size_bytes)
{
    bool was_spent = byte_budget_is_spent(budget);
    budget->used_bytes += size_bytes;
    budget->run_bytes += size_bytes;
    budget->unsaved_bytes += size_bytes;
    if (byte_budget_is_spent(budget) != was_spent)
        budget->needs_saving = true;
}

static uint64_t most_unsaved_bytes(const struct byte_budget *budget)
{
    int64_t in_a_long_run =
        clamp((int64_t)(budget->used_bytes / SHARES_OF_A_MONTH), USUAL_UNSAVED_BYTES, INT64_MAX);
    return (uint64_t)clamp((int64_t)(budget->run_bytes / SHARES_OF_A_RUN), LEAST_UNSAVED_BYTES,
                           in_a_long_run);
}

/* A spent budget may see no more bytes, and its age has to be saved or it might never end. */
static int64_t age_save_due_ms(const struct byte_budget *budget)
{
    if (!byte_budget_is_spent(budget))
        return INT64_MAX;
    int64_t run_ms = budget->saved_ms - budget->loaded_ms;
    return budget->saved_ms + clamp(run_ms / SHARES_OF_A_RUN, MINUTE_MS, 6 * HOUR_MS);
}

void byte_budget_store(struct byte_budget *budget, struct counters *counters)
{
    counters_note(counters, BUDGET_USED_BYTES, budget->used_bytes);
    counters_note(counters, BUDGET_AGE_MS, (uint64_t)budget->age_ms);
    counters_note(counters, BUDGET_MONTH, (uint64_t)budget->month);
    counters_note(counters, BUDGET_CLOCK_MONTH, (uint64_t)budget->clock_month);
    if (!budget->needs_saving && budget->unsaved_bytes < most_unsaved_bytes(budget) &&
        budget->advanced_ms < age_save_due_ms(budget))
        return;
    counters_request_saving(counters);
    budget->needs_saving = false;
    budget->unsaved_bytes = 0;
    budget->saved_ms = budget->advanced_ms;
}

void byte_budget_watch(const struct byte_budget *budget, struct poller *poller)
{
    /* Until then, nothing waits for the month to end. */
    if (!byte_budget_is_spent(budget))
        return;
    poller_wake_by(poller, age_save_due_ms(budget));
    poller_wake_by(poller, budget->advanced_ms + LONGEST_MONTH_MS - budget->age_ms);
    if (budget->calendar_end_ms)
        poller_wake_by_wall(poller, next_look_ms(budget));
}

uint64_t byte_budget_left_bytes(const struct byte_budget *budget)
{
    if (!TARRY_WITH_BYTE_BUDGET || !budget->settings->monthly_bytes)
        return UINT64_MAX;
    uint64_t limit_bytes = (uint64_t)budget->settings->monthly_bytes;
    return budget->used_bytes < limit_bytes ? limit_bytes - budget->used_bytes : 0;
}

bool byte_budget_is_spent(const struct byte_budget *budget)
{
    return byte_budget_left_bytes(budget) == 0;
}

int64_t byte_budget_longest_pause_ms(const struct byte_budget *budget, uint64_t cost_bytes)
{
    if (!TARRY_WITH_BYTE_BUDGET || !budget->settings->monthly_bytes)
        return MINUTE_MS;
    int64_t share_bytes = SHARES_FOR_TRIES * clamp((int64_t)cost_bytes, 0, MIB);
    return clamp(share_bytes * LONGEST_MONTH_MS / budget->settings->monthly_bytes, MINUTE_MS,
                 HOUR_MS);
}

int64_t byte_budget_remaining_ms(const struct byte_budget *budget, struct instant now)
{
    int64_t by_age_ms = LONGEST_MONTH_MS - budget->age_ms;
    bool has_had_next_month = budget->month == budget->clock_month + 1;
    if (!budget->calendar_end_ms || has_had_next_month)
        return by_age_ms;
    return clamp(budget->calendar_end_ms - now.wall_ms, 0, by_age_ms);
}
