/* Guesses how large the next commands are, from the latest 32 to 64, and from those that are known
 * to be still to come. */
#ifndef TARRY_COMMANDS_COMMAND_SIZES_H
#define TARRY_COMMANDS_COMMAND_SIZES_H

#include <stdint.h>

/* Zeroed, it has seen none. */
struct command_sizes {
    uint64_t largest_bytes;
    uint64_t foreseen_bytes; /* the largest of those to come */
    /* Of the round that is being counted. */
    uint64_t round_largest_bytes;
    unsigned round_count;
};

void command_sizes_add(struct command_sizes *sizes, uint64_t size_bytes);
/* Adds a command that may come at any later time. It counts until `sizes` is zeroed. */
void command_sizes_foresee(struct command_sizes *sizes, uint64_t size_bytes);

#endif
