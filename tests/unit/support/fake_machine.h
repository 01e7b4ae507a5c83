/* Takes the place of the clocks, the random source and the log, so that every run repeats. */
#ifndef TARRY_TESTS_FAKE_MACHINE_H
#define TARRY_TESTS_FAKE_MACHINE_H

#include <stdbool.h>
#include <stdint.h>

struct fake_machine {
    uint64_t boot;
    int64_t uptime_ms;
    int64_t wall_ms;
    bool is_synchronised;
    uint64_t random_state;
    char last_report[512];
};

extern struct fake_machine machine;

void machine_reset(uint64_t seed);
void machine_wait(int64_t duration_ms);
/* The wall clock starts again at 1970, and is not synchronised. */
void machine_reboot(void);

/* From 0 up to, but not including, `limit`. */
uint32_t chance(uint64_t limit);

#endif
