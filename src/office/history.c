#include "office/history.h"

#include "base/units.h"
#include "fleet/history_topology.h"
#include "platform/clock.h"

enum {
    /* Each mark costs two round trips, so a device's own time is checked against only a few. */
    COARSE_STEPS = 4,
    /* Clocks that are set may differ by this much. */
    SKEW_MS = 5000,
};

void history_explain(const struct config *config, struct error *error)
{
    error_prefix(error, "cannot read the history %s", history_name(config).text);
    /* With declare = no, the error says so already. */
    if (error->kind == ERROR_BROKER_LACKS && config->broker.declare)
        error->hint = "have an administrator run tarry setup";
    else if (error_is_denial(error))
        error->hint =
            "the login needs read permission on it, as from tarry setup --print --operator";
}

bool history_open(struct history *history, const struct config *config,
                  const struct credentials *credentials, struct error *error)
{
    *history = (struct history){0};
    if (!broker_client_open(&history->client, config, credentials, error))
        return false;
    bool is_open =
        stream_reader_open(&history->reader, &history->client, history_name(config), error) &&
        stream_reader_find_end(&history->reader, error);
    if (!is_open)
        history_explain(config, error);
    history->opened_ms = clock_wall_ms();
    return is_open;
}

void history_close(struct history *history)
{
    broker_client_close(&history->client);
}

int64_t history_last_offset(const struct history *history)
{
    return history->reader.end_offset;
}

bool history_find_offset(struct history *history, int64_t age_ms, int64_t *offset,
                         struct error *error)
{
    return stream_reader_find_age(&history->reader, age_ms, offset, error);
}

bool history_read_range(struct history *history, int64_t first, int64_t last,
                        struct report_collector *collector, struct error *error)
{
    const struct consumer_callbacks callbacks = report_collector_callbacks(collector);
    if (!stream_reader_read(&history->reader, first, last, &callbacks, error))
        return false;
    *error = collector->error;
    return !report_collector_has_failed(collector);
}

bool history_read(struct history *history, int64_t since_ms, struct report_collector *collector,
                  struct error *error)
{
    int64_t first = 0;
    return (!since_ms || history_find_offset(history, since_ms, &first, error)) &&
           history_read_range(history, first, history_last_offset(history), collector, error);
}

/* The steps start at 4 s, and each is a quarter longer than the one before. */
static int64_t age_ms_of(int step)
{
    int64_t age_s = 4;
    for (int i = 0; i < step; i++)
        age_s += age_s / 4;
    return age_s * SECOND_MS;
}

static bool find_mark(struct history *history, int step, const struct history_mark **found,
                      struct error *error)
{
    struct history_mark *mark = &history->marks[step];
    *found = mark;
    if (mark->time_ms)
        return true;
    /* The ages count from the opening, however long the reading has taken. */
    int64_t time_ms = history->opened_ms - age_ms_of(step);
    if (!stream_reader_find_age(&history->reader, clock_wall_ms() - time_ms, &mark->offset, error))
        return false;
    mark->time_ms = time_ms;
    return true;
}

/* Gives the latest time at which the message can have arrived. */
static bool find_arrival(struct history *history, int64_t offset, int64_t *time_ms,
                         struct error *error)
{
    *time_ms = history->opened_ms;
    for (int low = 0, high = HISTORY_AGE_STEPS; low < high;) {
        int middle = (low + high) / 2;
        const struct history_mark *mark;
        if (!find_mark(history, middle, &mark, error))
            return false;
        if (offset < mark->offset) {
            *time_ms = mark->time_ms;
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return true;
}

bool history_date(struct history *history, struct report_stamp stamp, int64_t *time_ms,
                  struct error *error)
{
    if (stamp.accepted_ms < 0 || stamp.accepted_ms > history->opened_ms + SKEW_MS)
        return find_arrival(history, stamp.offset, time_ms, error);
    *time_ms = stamp.accepted_ms < history->opened_ms ? stamp.accepted_ms : history->opened_ms;
    int step = 2 * COARSE_STEPS;
    while (step < HISTORY_AGE_STEPS && age_ms_of(step) < history->opened_ms - *time_ms + SKEW_MS)
        step += COARSE_STEPS;
    if (step >= HISTORY_AGE_STEPS)
        return true;
    const struct history_mark *mark;
    if (!find_mark(history, step, &mark, error))
        return false;
    return stamp.offset >= mark->offset || find_arrival(history, stamp.offset, time_ms, error);
}
