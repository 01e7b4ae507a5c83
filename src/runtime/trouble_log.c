#include "runtime/trouble_log.h"

#include "base/binary.h"
#include "runtime/report.h"

void trouble_log_add(struct trouble_log *log, const struct error *error)
{
    uint32_t checksum = binary_crc32(0, span_of(error->text));
    log->last = *error;
    for (size_t i = 0; i < log->count && i < COUNT_OF(log->checksums); i++)
        if (log->checksums[i] == checksum)
            return;
    log->checksums[log->count++ % COUNT_OF(log->checksums)] = checksum;
    report("%s", error_describe(error).text);
}

void trouble_log_end(struct trouble_log *log)
{
    log->count = 0;
}
