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
/* Whether the broker forbids it to publish to that exchange with that key. It is false too if that
 * cannot be found out. */
bool permissions_forbid_publishing(struct broker_client *client, const char *exchange,
                                   const char *key);

#endif
