/* Keeps what each device has last reported, of the reports that it is given in any order. */
#ifndef TARRY_OFFICE_LAST_REPORTS_H
#define TARRY_OFFICE_LAST_REPORTS_H

#include "office/device_report.h"
#include "office/name_table.h"

/* The figures that are taken from a health message. */
enum health_figure {
    FIGURE_PENDING,
    FIGURE_DROPPED,
    FIGURE_HELD,
    FIGURE_MONTH_BYTES,
    FIGURE_CERTIFICATE_END,
    FIGURE_CA_END,
    FIGURE_HEALTH_INTERVAL,
    FIGURE_COUNT,
};

/* A number that is not known is less than 0, and so is the offset of a report that has not come. */
struct last_report {
    struct span device;
    struct report_stamp result;
    struct report_stamp health;
    struct buffer version;
    int64_t figures[FIGURE_COUNT];

    /* Most health messages are soon replaced, so only the last one is parsed. */
    bool is_unparsed;
    bool is_compressed;
    struct buffer body;
};

struct last_reports {
    struct name_table devices; /* of struct last_report */
    int64_t newest_offset;     /* of any report; -1 if there is none */
    uint32_t newest_checksum;  /* of that report */
};

struct last_reports last_reports_empty(void);
void last_reports_free(struct last_reports *reports);

/* This is a report_collector's `take`, with the reports as its owner. */
bool last_reports_take(void *owner, const struct device_report *report, struct error *error);
/* Makes the versions and figures those of the health messages that have been taken. */
void last_reports_parse(struct last_reports *reports);

/* These turn parsed reports into bytes and back. What has an offset below `first_offset` is left
 * out. Decoding fails on bytes that encoding has not made, and may have added some reports. */
void last_reports_encode(const struct last_reports *reports, struct buffer *out);
bool last_reports_decode(struct last_reports *reports, struct span bytes, int64_t first_offset);

#endif
