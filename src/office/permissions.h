/* Tries the permissions that the agent needs beyond its topology, without publishing or taking a
 * message. */
#ifndef TARRY_OFFICE_PERMISSIONS_H
#define TARRY_OFFICE_PERMISSIONS_H

#include "office/broker_client.h"

/* Whether the login may consume from the command queue. The reader's channel is closed after it. */
bool permissions_try_command_queue(struct broker_client *client, const struct config *config,
                                   struct error *error);
/* Whether it may publish with the keys that uplink/key_check.h names. `*is_complete` is false if
 * the broker allows too few channels to find that out. */
bool permissions_try_keys(struct broker_client *client, const struct config *config,
                          bool *is_complete, struct error *error);

#endif
