/* What `tarry status` shows: for people, as JSON and for Prometheus. See docs/command-line.md. */
#ifndef TARRY_CONTROL_STATUS_H
#define TARRY_CONTROL_STATUS_H

#include "control/query.h"

void status_describe(const struct inquiry *inquiry, enum format format, struct buffer *out);

/* What the three forms are made from. A text that is not known is NULL. */
struct status {
    const struct spool *spool;
    const struct journal *inbox;
    const struct inbox_stats *stats;
    const struct sampler *samplers;
    struct instant now;
    bool is_running;
    bool is_connected;
    bool clock_is_trusted;
    bool inbox_is_full;
    const char *id;
    const char *blocked;
    const char *last_error;
    const char *spool_error;
    const char *inbox_error;
    const char *command_queue;
    int64_t upload_in_ms; /* -1 unless the link is closed until then */
    uint64_t pending;
    uint64_t retrying;
    uint64_t awaiting_clock;
    uint64_t commands_awaiting_clock;
    size_t waiting_count;
    size_t running_count;
    struct endpoint_text broker;
};

uint64_t status_total(const struct status *status, unsigned counter);
/* From now, or -1 if that is not known. */
int64_t status_next_run_ms(const struct status *status, const struct sampler *sampler);

void status_as_text(const struct status *status, struct buffer *out);
void status_as_json(const struct status *status, struct buffer *out);
void status_as_metrics(const struct status *status, struct buffer *out);

#endif
