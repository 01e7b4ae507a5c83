/* Finds out whether a command reaches any device's queue. The broker confirms one that reaches none
 * too, because it parks it. So the sender watches what is parked, with a temporary queue. */
#ifndef TARRY_OFFICE_PARKING_WATCH_H
#define TARRY_OFFICE_PARKING_WATCH_H

#include "office/broker_client.h"

struct parking_watch {
    struct broker_client *client;
    const struct destination *destination;
    struct name queue;
    bool is_watching;
};

/* Call it before the command is sent. If the login may not watch, nothing is found out. */
void parking_watch_start(struct parking_watch *watch, struct broker_client *client,
                         const struct destination *destination);
/* Call it once the command is confirmed. Returns false also if it cannot tell. */
bool parking_watch_is_parked(struct parking_watch *watch, const struct message *command);

#endif
