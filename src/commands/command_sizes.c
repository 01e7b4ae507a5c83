#include "commands/command_sizes.h"

enum {
    COMMANDS_IN_A_ROUND = 32,
};

static void raise_to(uint64_t *largest_bytes, uint64_t size_bytes)
{
    if (size_bytes > *largest_bytes)
        *largest_bytes = size_bytes;
}

void command_sizes_add(struct command_sizes *sizes, uint64_t size_bytes)
{
    raise_to(&sizes->largest_bytes, size_bytes);
    raise_to(&sizes->round_largest_bytes, size_bytes);
    if (++sizes->round_count < COMMANDS_IN_A_ROUND)
        return;
    sizes->largest_bytes = sizes->round_largest_bytes;
    raise_to(&sizes->largest_bytes, sizes->foreseen_bytes);
    sizes->round_largest_bytes = 0;
    sizes->round_count = 0;
}

void command_sizes_foresee(struct command_sizes *sizes, uint64_t size_bytes)
{
    raise_to(&sizes->largest_bytes, size_bytes);
    raise_to(&sizes->foreseen_bytes, size_bytes);
}
