/* Puts a result or a health message together from its delivery, and tells which device has sent it.
 */
#ifndef TARRY_OFFICE_DEVICE_REPORT_H
#define TARRY_OFFICE_DEVICE_REPORT_H

#include "config/config.h"
#include "uplink/consumer_callbacks.h"

/* Where a report stands in the history, and when its device says that it was made. */
struct report_stamp {
    int64_t offset;
    int64_t accepted_ms; /* less than 0 if the device did not know the time */
};

struct device_report {
    bool is_health;
    bool is_compressed;
    struct report_stamp stamp;
    struct buffer device;
    struct buffer id;
    struct buffer correlation_id;
    struct buffer body;
};

/* To start, set the first three fields and zero the rest. */
struct report_collector {
    const struct config *config;
    /* Gets each report. After it has failed, it gets no more, and `error` says why. */
    bool (*take)(void *owner, const struct device_report *report, struct error *error);
    void *owner;

    struct error error;
    bool is_report; /* the delivery in hand */
    struct device_report report;
};

struct consumer_callbacks report_collector_callbacks(struct report_collector *collector);
bool report_collector_has_failed(const struct report_collector *collector);
void report_collector_free(struct report_collector *collector);

#endif
