/* Decides when a metered link is open, and for which messages. It reads no clock. See
 * docs/metered-links.md. */
#ifndef TARRY_UPLINK_UPLOADS_H
#define TARRY_UPLINK_UPLOADS_H

#include "config/config.h"
#include "platform/poller.h"
#include "runtime/backoff.h"

/* Which messages may go out. */
enum reach {
    REACH_ALL,
    REACH_HIGH, /* only messages of that priority go out */
    REACH_NONE, /* the link is closed */
};

struct traffic {
    bool is_connected;
    bool is_blocked;
    bool is_set_back;   /* what was on its way is about to go again */
    bool has_more;      /* to send, within the last reach */
    bool is_quiet;      /* no confirm is awaited, and no command has come for a moment */
    bool skips_uploads; /* for now, the link opens only for high-priority messages */
    uint64_t high_mark; /* 0 with no high message to send; else it changes with each new one */
};

enum upload_stage {
    UPLOAD_DONE,
    UPLOAD_SENDING,
    UPLOAD_ENDING,
};

/* Zeroed uploads have not started. */
struct uploads {
    enum upload_stage stage;
    int64_t due_ms;       /* the uptime of the next upload by interval, or INT64_MAX */
    uint64_t served_mark; /* of high messages that the broker has not taken, or 0 */
    struct backoff high_pause;

    bool is_in_window;
    int64_t window_since_ms;  /* since 1970, like the next */
    int64_t window_change_ms; /* 0 unless windows are in force */
};

enum reach uploads_decide(struct uploads *uploads, const struct upload_settings *settings,
                          const char *id, struct instant now, struct traffic traffic);

bool uploads_have_decided(const struct uploads *uploads);
/* Returns the uptime by which it has to decide again, leaving windows aside. */
int64_t uploads_due_ms(const struct uploads *uploads);
void uploads_watch(const struct uploads *uploads, struct poller *poller);
/* Returns how long it is until the link next opens or closes by itself. INT64_MAX for never. */
int64_t uploads_remaining_ms(const struct uploads *uploads, struct instant now);

#endif
