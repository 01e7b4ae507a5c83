/* Decides whether a read error means a damaged file, or only a card that is unavailable for a
 * moment. A file counts as damaged once it has been unreadable for 30 s, on a disk that otherwise
 * works. */
#ifndef TARRY_STORE_READ_FAULT_H
#define TARRY_STORE_READ_FAULT_H

#include <stdbool.h>
#include <stdint.h>

/* A zeroed structure means that there is no fault. */
struct read_fault {
    uint32_t file; /* any number that identifies the file within its folder */
    bool is_damage;
    int64_t since_ms;
    int64_t last_ms;
};

/* Records a failure to read a file in `folder`. Call it with errno still set. It keeps errno. */
void read_fault_note(struct read_fault *fault, uint32_t file, int folder);

bool read_fault_is_damage(const struct read_fault *fault, uint32_t file);
/* Whether errno reports a lack of memory, descriptors or permission, and so says nothing about the
 * file's contents. */
bool read_fault_is_elsewhere(void);

/* Tests the disk: writes, syncs, reads and removes a small file. A failure sets errno. */
bool read_fault_probe(int folder);

#endif
