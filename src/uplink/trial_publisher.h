/* Takes the publishers' place while pushed settings are on trial. It gets one probe confirmed, and
 * checks the routing keys. The spool stays untouched, since the settings may name a wrong broker or
 * exchange that takes messages all the same. */
#ifndef TARRY_UPLINK_TRIAL_PUBLISHER_H
#define TARRY_UPLINK_TRIAL_PUBLISHER_H

#include "net/progress.h"
#include "uplink/publisher.h"

struct trial_publisher;

/* It fills in the channel of `services` itself, and uses no outbox or pace. Returns NULL if there
 * is no memory. Release it with free(). */
struct trial_publisher *trial_publisher_open(struct publisher_services services,
                                             const struct channel_plan *plan,
                                             const struct config *config, bool checks_keys);

/* Takes a frame of any channel, and ignores those that are not its own. */
void trial_publisher_take(struct trial_publisher *publisher, const struct frame *frame);
void trial_publisher_pump(struct trial_publisher *publisher);
void trial_publisher_watch(const struct trial_publisher *publisher, struct poller *poller);
/* It fails only for a forbidden key. Other failures go to the trouble log, and are tried again. */
enum progress trial_publisher_progress(const struct trial_publisher *publisher,
                                       struct error *error);

#endif
