/* Finds out which routing keys the broker's topic permissions forbid, many in one round trip.
 *
 * The broker refuses a forbidden key by closing the channel, so a publisher on its own would need
 * round trips for each. The screen sends a probe for each key, on a channel of its own. A probe is
 * an empty message in a transaction that is never committed: the broker checks it, but no queue
 * gets it. A probe's channel is closed straight after it, by the broker if the key is forbidden.
 *
 * Probes go in groups, and the verdicts of the last two groups are kept for a short time. A wrong
 * verdict loses nothing. It sends a message to its retry lane, or lets it close its channel. */
#ifndef TARRY_UPLINK_KEY_SCREEN_H
#define TARRY_UPLINK_KEY_SCREEN_H

#include "amqp/connection.h"

enum key_verdict {
    KEY_UNKNOWN,
    KEY_BEING_PROBED,
    KEY_ALLOWED,
    KEY_FORBIDDEN,
};

struct probe_groups;

struct key_screen {
    struct connection *connection;
    struct probe_groups *groups; /* NULL until the first group */
    unsigned unanswered_count;
    int64_t valid_until_ms;
};

void key_screen_open(struct key_screen *screen, struct connection *connection);
void key_screen_close(struct key_screen *screen);

/* Whether it has probes on their way. */
bool key_screen_is_busy(const struct key_screen *screen);
enum key_verdict key_screen_verdict(const struct key_screen *screen, const char *exchange,
                                    struct span key);

/* The screen must not be busy. Returns false if there is no memory. */
bool key_screen_start_group(struct key_screen *screen);
/* Sends a probe, unless the key has one. Returns false if the group can take no more. */
bool key_screen_probe(struct key_screen *screen, const char *exchange, struct span key);
/* Takes a frame of any channel from FIRST_PROBE_CHANNEL on. */
void key_screen_take(struct key_screen *screen, const struct frame *frame);

#endif
