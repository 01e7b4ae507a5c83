#include "commands/command_sizes.h"

enum {
    COMMANDS_IN_A_ROUND = 32,
};

void command_sizes_add(struct command_sizes *sizes, uint64_t size_bytes)
{
    if (size_bytes > sizes->largest_bytes)
        sizes->largest_bytes = size_bytes;
    if (size_bytes > sizes->round_largest_bytes)
        sizes->round_largest_bytes = size_bytes;
    if (++sizes->round_count == COMMANDS_IN_A_ROUND)
        *sizes = (struct command_sizes){.largest_bytes = sizes->round_largest_bytes};
}
