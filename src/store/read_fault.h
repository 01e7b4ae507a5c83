/* Tells damage from a card that is out for a moment. A file counts as damaged only once it has been
 * unreadable for a while, on a disk that otherwise works. */
#ifndef TARRY_STORE_READ_FAULT_H
#define TARRY_STORE_READ_FAULT_H

#include <stdbool.h>
#include <stdint.h>

/* Zeroed, there is none. */
struct read_fault {
    uint32_t file; /* any number that tells it from its neighbours */
    bool is_damage;
    int64_t since_ms;
    int64_t last_ms;
};

/* After a failure to read a file in `folder`, with its errno, which this keeps. */
void read_fault_note(struct read_fault *fault, uint32_t file, int folder);

bool read_fault_is_damage(const struct read_fault *fault, uint32_t file);
/* Whether errno blames the machine or the user, and says nothing about the file. */
bool read_fault_is_elsewhere(void);

/* Writes, syncs, reads and removes a small file. Sets errno. */
bool read_fault_probe(int folder);

#endif
