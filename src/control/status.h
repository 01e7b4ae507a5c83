/* What `tarry status` shows: for people, as JSON and for Prometheus. See docs/command-line.md. */
#ifndef TARRY_CONTROL_STATUS_H
#define TARRY_CONTROL_STATUS_H

#include "control/query.h"
#include "net/certificate_ends.h"

void status_describe(const struct query_sources *sources, enum format format, struct buffer *out);

/* What the three forms are made from. A text that does not apply is NULL. */
struct status {
    const char *id;
    struct instant now;
    const struct counters *counters;
    const struct sampler *samplers;
    bool is_running;
    bool clock_is_trusted;
    uint64_t awaiting_clock_count; /* of messages and commands */

    bool is_connected;
    struct endpoint_text broker;
    const char *blocked;
    int64_t upload_in_ms; /* -1 unless the link is closed until then */
    int64_t login_in_ms;  /* -1 unless it pauses after a refusal */
    struct byte_budget budget;
    const char *last_error;
    uint64_t dropped_log_lines;
    const struct uplink_status *uplink; /* NULL unless it is running */
    struct settings_status settings;
    struct certificate_ends certificate_ends;

    struct spool_stats spool;
    uint64_t pending_count; /* in the spool and the drop folder */
    const char *spool_error;

    struct inbox_stats inbox;
    int64_t inbox_max_bytes;
    size_t waiting_count;
    size_t running_count;
    bool inbox_is_full;
    bool inbox_is_loading;
    const char *inbox_error;
    const char *command_queue;
    struct span groups;         /* their names, one on each line */
    int64_t health_interval_ms; /* 0 if it sends no health messages */
};

uint64_t status_total(const struct status *status, enum counter counter);
/* Gives how many commands have ended so. Returns false for an outcome that is not counted. */
bool status_outcome_total(const struct status *status, enum outcome outcome, uint64_t *total);
/* A message or a command that never fits between two drops of the link. */
struct stuck_item {
    const char *kind;
    const char *id;
    uint64_t size_bytes;
    unsigned tries;
    int64_t retry_in_ms;
};

/* Walks them. Start with `*place` 0. */
bool status_next_stuck(const struct status *status, size_t *place, struct stuck_item *item);
/* Returns NULL unless the schedule is failing. */
const char *status_schedule_error(const struct sampler *sampler);

void status_as_text(const struct status *status, struct buffer *out);
void status_as_json(const struct status *status, struct buffer *out);
void status_as_metrics(const struct status *status, struct buffer *out);

#endif
