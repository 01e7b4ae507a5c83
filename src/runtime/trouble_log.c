#include "runtime/trouble_log.h"

#include "base/binary.h"
#include "runtime/report.h"

static bool has_logged(const struct trouble_log *log, uint32_t checksum)
{
    for (size_t i = 0; i < log->logged_count && i < COUNT_OF(log->logged_checksums); i++)
        if (log->logged_checksums[i] == checksum)
            return true;
    return false;
}

void trouble_log_add(struct trouble_log *log, const struct error *error)
{
    log->last = *error;
    log->is_in_outage = true;
    uint32_t checksum = binary_crc32(0, span_of(error->text));
    if (has_logged(log, checksum))
        return;
    log->logged_checksums[log->logged_count % COUNT_OF(log->logged_checksums)] = checksum;
    log->logged_count++;
    report("%s", error_describe(error).text);
}

void trouble_log_add_first(struct trouble_log *log, const char *subject, const struct error *error)
{
    if (!log->is_in_outage)
        report("%s: %s", subject, error_describe(error).text);
    log->last = *error;
    log->is_in_outage = true;
}

void trouble_log_remember(struct trouble_log *log, const struct error *error)
{
    log->last = *error;
}

bool trouble_log_end(struct trouble_log *log)
{
    bool was_in_outage = log->is_in_outage;
    log->is_in_outage = false;
    log->logged_count = 0;
    return was_in_outage;
}

const struct error *trouble_log_current(const struct trouble_log *log)
{
    return log->is_in_outage ? &log->last : NULL;
}

const struct error *trouble_log_last(const struct trouble_log *log)
{
    return log->last.kind != ERROR_NONE ? &log->last : NULL;
}
