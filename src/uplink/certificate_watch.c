#include "uplink/certificate_watch.h"

#include "base/units.h"
#include "runtime/report.h"

static enum counter counter_of(enum certificate_role role)
{
    return (enum counter)(CLIENT_CERTIFICATE_END + role);
}

struct certificate_ends certificate_watch_ends(const struct counters *counters)
{
    struct certificate_ends ends;
    for (enum certificate_role role = 0; role < CERTIFICATE_ROLE_COUNT; role++)
        ends.ms[role] = (int64_t)counters_total(counters, counter_of(role));
    return ends;
}

void certificate_watch_note(struct certificate_watch *watch, struct counters *counters,
                            enum certificate_role role, int64_t end_ms)
{
    if (counters_total(counters, counter_of(role)) == (uint64_t)end_ms)
        return;
    counters_set(counters, counter_of(role), (uint64_t)end_ms);
    if (certificate_is_ending(end_ms))
        watch->due_ms = 0;
}

void certificate_watch_step(struct certificate_watch *watch, const struct counters *counters,
                            int64_t now_ms)
{
    if (now_ms < watch->due_ms)
        return;
    /* The clock may be set at any time, so it looks more often than it warns. */
    watch->due_ms = now_ms + HOUR_MS;
    struct certificate_ends ends = certificate_watch_ends(counters);
    for (enum certificate_role role = 0; role < CERTIFICATE_ROLE_COUNT; role++) {
        if (certificate_is_ending(ends.ms[role])) {
            report("warning: %s", certificate_describe_end(role, ends.ms[role]).text);
            watch->due_ms = now_ms + DAY_MS;
        }
    }
}
