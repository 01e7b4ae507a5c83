/* Leaves messages in the drop folder, within `max_size`.
 *
 * A file for each send would take a block of the disk for each, and would make every later send
 * slower. So a sender adds its group to its own user's newest file, under a lock on the folder. If
 * it cannot get the lock soon, it makes a file of its own, and so a stuck sender stops no other. */
#ifndef TARRY_DROP_DROP_WRITER_H
#define TARRY_DROP_DROP_WRITER_H

#include "drop/drop_record.h"
#include "drop/drop_survey.h"
#include "state/state_dir.h"

/* Returns once the group is durable. The agent passes what it knows of the folder as `known`, which
 * is brought up to date, and it then waits for no lock. Other senders pass NULL. */
bool drop_put(const struct state_dir *state, const struct config *config,
              const struct drop_group *group, struct drop_tally *known, struct error *error);

#endif
