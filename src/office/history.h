/* Reads the history, the stream of results and health messages that `tarry setup` declares. */
#ifndef TARRY_OFFICE_HISTORY_H
#define TARRY_OFFICE_HISTORY_H

#include "base/units.h"
#include "office/device_report.h"
#include "office/stream_reader.h"

#define HISTORY_ANY_AGE_MS (DAY_MS * 365 * 20)

enum {
    HISTORY_AGE_STEPS = 80,
};

/* The messages before `offset` had reached the broker by `time_ms`, and the others had not. */
struct history_mark {
    int64_t offset;
    int64_t time_ms; /* since 1970; 0 until the broker has been asked */
};

/* It must not move once it is open. */
struct history {
    struct broker_client client;
    struct stream_reader reader;
    int64_t opened_ms; /* since 1970. It holds what had arrived by then */
    struct history_mark marks[HISTORY_AGE_STEPS];
};

/* Call history_close() whatever the result. */
bool history_open(struct history *history, const struct config *config,
                  const struct credentials *credentials, struct error *error);
void history_close(struct history *history);
/* Puts it in front of a failure to subscribe, with the cure. */
void history_explain(const struct config *config, struct error *error);

/* Returns -1 if the history is empty. */
int64_t history_last_offset(const struct history *history);
/* Gives the offset of the first message that is at most that old. */
bool history_find_offset(struct history *history, int64_t age_ms, int64_t *offset,
                         struct error *error);
/* Hands the collector what has these offsets and those between, in order. */
bool history_read_range(struct history *history, int64_t first, int64_t last,
                        struct report_collector *collector, struct error *error);
/* Hands the collector what has arrived in the last `since_ms`, or everything for 0, in order. */
bool history_read(struct history *history, int64_t since_ms, struct report_collector *collector,
                  struct error *error);
/* Gives the time of a report. That is its device's word, unless the device did not know the time,
 * or names one long after the report arrived. It is then the time of its arrival, and up to a fifth
 * of the report's age too late. */
bool history_date(struct history *history, struct report_stamp stamp, int64_t *time_ms,
                  struct error *error);

#endif
