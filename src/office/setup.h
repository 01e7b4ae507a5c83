/* `tarry setup`: declares the exchanges, ladders, command queues, groups and the history on the
 * broker, or prints them as RabbitMQ definitions. It reports as it goes. See docs/fleet.md. */
#ifndef TARRY_OFFICE_SETUP_H
#define TARRY_OFFICE_SETUP_H

#include "base/error.h"

struct setup_request {
    const char *config_path;  /* NULL for the usual places */
    const char *devices_path; /* NULL for this device alone */
    const char *operators;    /* users, with commas between them; or NULL */
    bool prints;              /* the definitions, and leaves the broker alone */
    bool prunes;
};

bool setup_run(const struct setup_request *request, struct error *error);

#endif
