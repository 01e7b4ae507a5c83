#include "delay/destination.h"

#include "delay/timing.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

struct name destination_name(const struct destination *destination, const char *format, ...)
{
    struct name name;
    size_t size = strnlen(destination->prefix, DESTINATION_MAX_PREFIX_BYTES);
    memcpy(name.text, destination->prefix, size);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(name.text + size, sizeof name.text - size, format, arguments);
    va_end(arguments);
    return name;
}

bool destination_parks(const struct destination *destination)
{
    return destination_scheme(destination) == SCHEME_LADDER && destination->park;
}

bool destination_takes_direct(const struct destination *destination)
{
    return !destination_parks(destination) || (TARRY_WITH_SKIP_LADDER && destination->skips_ladder);
}

const char *destination_type_name(enum exchange_type type)
{
    static const char *const names[] = {
        [EXCHANGE_TOPIC] = "topic",
        [EXCHANGE_DIRECT] = "direct",
        [EXCHANGE_FANOUT] = "fanout",
        [EXCHANGE_HEADERS] = "headers",
        [EXCHANGE_DELAYED] = "x-delayed-message",
    };
    return names[type];
}

int64_t destination_longest_delay_ms(const struct destination *destination)
{
    int64_t longest_ms = destination->max_delay_ms;
    if (destination_scheme(destination) == SCHEME_PLUGIN && longest_ms > PLUGIN_MAX_DELAY_MS)
        longest_ms = PLUGIN_MAX_DELAY_MS;
    return longest_ms - longest_ms % destination->resolution_ms;
}

int64_t destination_round_delay_ms(const struct destination *destination, int64_t delay_ms)
{
    if (delay_ms <= 0)
        return 0;
    int64_t rounded_ms = timing_round_up_ms(delay_ms, destination->resolution_ms);
    int64_t longest_ms = destination_longest_delay_ms(destination);
    return rounded_ms < longest_ms ? rounded_ms : longest_ms;
}
