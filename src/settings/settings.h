/* The configuration and the secrets that the agent runs with, and every change of them: a reload, a
 * push, and the return to the device's own files once those are mended. */
#ifndef TARRY_SETTINGS_SETTINGS_H
#define TARRY_SETTINGS_SETTINGS_H

#include "inbox/inbox.h"
#include "schedule/scheduler.h"
#include "settings/push_service.h"
#include "settings/startup.h"
#include "uplink/uplink.h"

/* The parts of the agent that are told of a change. */
struct settings_users {
    int state_folder;
    const struct timekeeper *timekeeper;
    struct spool *spool;
    struct inbox *inbox;
    struct scheduler *scheduler;
    struct uplink *uplink;
};

struct settings {
    /* A change replaces it in place, so the parts may keep pointers into it. */
    struct loaded in_force;
    struct fallback fallback;
    int64_t skipped_settings_ms; /* when pushed settings were made that no longer load, or 0 */
    struct backoff mend_pause;   /* before the broken files are read again */

    struct settings_users users;
    int folder;
    bool was_connected;
    uint32_t saved_stamp; /* of the secrets' files, when they were last copied */

    struct loaded *prepared; /* by a push, or NULL */
    enum trial_kind trial_kind;
    struct push_service pushes;
    struct built_in_callbacks built_in;
};

/* Call settings_free() whatever the result. */
bool settings_load(struct settings *settings, const char *path, struct error *error);
void settings_free(struct settings *settings);

/* Call these once the agent's parts are open, and before they are closed. The first configures the
 * scheduler, and the second ends the uplink's connection. */
void settings_attach(struct settings *settings, const struct settings_users *users);
void settings_detach(struct settings *settings);

/* Reads the files again, and logs the verdict. If they are bad, the old configuration stays. */
bool settings_reload(struct settings *settings, struct error *error);
/* Call it in each turn, after the uplink has written. */
void settings_step(struct settings *settings);
void settings_watch(const struct settings *settings, struct poller *poller);

struct settings_status {
    const struct error *fault;               /* why the files are not in force, or NULL */
    bool is_managed;                         /* or has been */
    const char *pushed_ids[PUSH_PART_COUNT]; /* each of these is NULL if there is none */
    const char *spare_id;
    const char *trial_id;
};

struct settings_status settings_status(const struct settings *settings);

#endif
