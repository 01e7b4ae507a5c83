/* Finds out whether the broker lets a login publish with each routing key that the configuration
 * names: the default key, and those of the results and the schedules. It publishes nothing. */
#ifndef TARRY_UPLINK_KEY_CHECK_H
#define TARRY_UPLINK_KEY_CHECK_H

#include "config/config.h"
#include "net/progress.h"
#include "uplink/key_screen.h"

/* A zeroed check is at its start. */
struct key_check {
    size_t passed_count;
    bool is_incomplete; /* the broker allows too few channels for it */
};

/* Call it again whenever the screen has taken a frame, until it is done or has failed. */
enum progress key_check_step(struct key_check *check, struct key_screen *screen,
                             const struct config *config, struct error *error);

#endif
