#include "support/fake_machine.h"

#include "platform/clock.h"
#include "platform/random.h"
#include "runtime/report.h"

#include <stdarg.h>
#include <stdio.h>

struct fake_machine machine;

void machine_reset(uint64_t seed)
{
    machine = (struct fake_machine){.random_state = seed};
    machine_reboot();
}

void machine_wait(int64_t duration_ms)
{
    machine.uptime_ms += duration_ms;
    machine.wall_ms += duration_ms;
}

void machine_reboot(void)
{
    machine.boot++;
    machine.uptime_ms = machine.wall_ms = 5000;
    machine.is_synchronised = false;
}

/* SplitMix64 */
uint32_t chance(uint64_t limit)
{
    uint64_t value = machine.random_state += UINT64_C(0x9E3779B97F4A7C15);
    value = (value ^ value >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
    value = (value ^ value >> 27) * UINT64_C(0x94D049BB133111EB);
    return limit ? (uint32_t)((value ^ value >> 31) % limit) : 0;
}

int64_t clock_uptime_ms(void)
{
    return machine.uptime_ms;
}

int64_t clock_wall_ms(void)
{
    return machine.wall_ms;
}

bool clock_is_synchronised(void)
{
    return machine.is_synchronised;
}

uint64_t clock_boot_id(void)
{
    return machine.boot;
}

void random_fill(void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        ((uint8_t *)bytes)[i] = (uint8_t)chance(256);
}

bool random_fill_secret(void *bytes, size_t size)
{
    random_fill(bytes, size);
    return true;
}

void report(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(machine.last_report, sizeof machine.last_report, format, arguments);
    va_end(arguments);
}

uint64_t report_dropped_count(void)
{
    return 0;
}
