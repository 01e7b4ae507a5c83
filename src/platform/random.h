/* Random bytes from the kernel. Early in a boot its pool may not be seeded yet. */
#ifndef TARRY_PLATFORM_RANDOM_H
#define TARRY_PLATFORM_RANDOM_H

#include <stdbool.h>
#include <stddef.h>

/* For ids and jitter: never waits for the pool. */
void random_fill(void *bytes, size_t size);
/* For keys: waits for the pool. */
bool random_fill_secret(void *bytes, size_t size);

#endif
