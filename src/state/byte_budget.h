/* Counts the bytes that the link has used this month, and decides when the month ends. It reads no
 * clock. See docs/metered-links.md.
 *
 * A month is a calendar month by the trusted clock. Since that clock may be missing or wrong, no
 * month lasts for more than 32 days of running, and a step of the clock cannot begin one month
 * after another. */
#ifndef TARRY_STATE_BYTE_BUDGET_H
#define TARRY_STATE_BYTE_BUDGET_H

#include "config/config.h"
#include "platform/poller.h"
#include "state/counters.h"

/* It is a plain value, so a copy can be brought up to date without changing the ledger. Months are
 * numbered as 12 times the year, plus 0 for January. The number 0 means an unknown month. */
struct byte_budget {
    const struct upload_settings *settings;

    /* These four are in the ledger. */
    uint64_t used_bytes;
    int64_t age_ms;      /* how long the agent has run in this month */
    int32_t month;       /* for which it counts */
    int32_t clock_month; /* which the trusted clock last showed */

    int64_t loaded_ms; /* an uptime, like the next two */
    int64_t advanced_ms;
    int64_t saved_ms;
    uint64_t run_bytes; /* since it was loaded */
    uint64_t unsaved_bytes;
    bool needs_saving;
    bool has_begun_month; /* since it was loaded */

    struct instant looked;   /* when it last looked at the calendar */
    int64_t calendar_end_ms; /* since 1970; 0 until the clock is trusted */
};

/* `settings` must outlive the budget. */
struct byte_budget byte_budget_load(const struct counters *counters,
                                    const struct upload_settings *settings, int64_t now_ms);
/* Lets the time pass, and begins a new month if that is due. */
void byte_budget_advance(struct byte_budget *budget, struct instant now);
void byte_budget_spend(struct byte_budget *budget, uint64_t size_bytes);
/* Puts it into the counters, and has them saved if a power cut would lose too much of it. */
void byte_budget_store(struct byte_budget *budget, struct counters *counters);
void byte_budget_watch(const struct byte_budget *budget, struct poller *poller);

/* Returns UINT64_MAX if there is no limit. */
uint64_t byte_budget_left_bytes(const struct byte_budget *budget);
bool byte_budget_is_spent(const struct byte_budget *budget);
/* Returns how long the pauses between tries to connect may grow, if each try costs that much. */
int64_t byte_budget_longest_pause_ms(const struct byte_budget *budget, uint64_t cost_bytes);
/* Returns how long it is until the month ends. */
int64_t byte_budget_remaining_ms(const struct byte_budget *budget, struct instant now);

#endif
