/* Reads the next records of the drop folder into the spool, as many as one turn of the loop should,
 * and makes them durable there. It changes no file of the drop folder. */
#ifndef TARRY_DROP_IMPORT_STEP_H
#define TARRY_DROP_IMPORT_STEP_H

#include "drop/import_queue.h"
#include "spool/spool.h"
#include "store/read_fault.h"

struct import_services {
    const struct config *config;
    int folder;
    struct spool *spool;
    struct counters *counters;
};

enum import_result {
    IMPORT_GOES_ON,
    IMPORT_NEEDS_SURVEY, /* the queue has run out, or has a name that is out of date */
    IMPORT_FAILED,
};

/* Whatever the result, each entry's `reached` is afterwards what is durable in the spool. */
enum import_result import_step_run(const struct import_services *services,
                                   struct import_queue *queue, struct read_fault *read_fault,
                                   struct error *error);

#endif
