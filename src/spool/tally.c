#include "spool/tally.h"

unsigned tally_further_readings(const struct message *message)
{
    return message->reading_count ? message->reading_count - 1 : 0;
}

void tally_add(struct counters *counters, enum counter counter, uint64_t record_count,
               uint64_t further_count)
{
    counters_add(counters, counter, record_count + further_count);
    counters_subtract(counters, COUNT_FURTHER_READINGS, further_count);
}
