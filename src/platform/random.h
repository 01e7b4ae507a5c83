/* Random bytes from the kernel. Early in a boot its pool may not be seeded yet. */
#ifndef TARRY_PLATFORM_RANDOM_H
#define TARRY_PLATFORM_RANDOM_H

#include <stdbool.h>
#include <stddef.h>

/* Fills bytes for ids and jitter. It never waits for the pool. */
void random_fill(void *bytes, size_t size);
/* Fills bytes for cryptographic keys. It waits until the pool is seeded. */
bool random_fill_secret(void *bytes, size_t size);

#endif
