/* Carries out the built-in commands: pushes, and requests for a new key. Nothing that a push has
 * brought is in force on flash until its trial has passed, so whatever ends the agent before that
 * also ends the trial.
 *
 *   state       event                                       next state
 *   IDLE        a push is stored, and loads                 PREPARED
 *   IDLE        a push is refused, or is a spare password   ENDING
 *   PREPARED    the next step                               ON_TRIAL
 *   ON_TRIAL    the trial passes, fails or runs out         ENDING
 *   ENDING      the next step puts the record in force      IDLE
 */
#ifndef TARRY_SETTINGS_PUSH_SERVICE_H
#define TARRY_SETTINGS_PUSH_SERVICE_H

#include "commands/built_in.h"
#include "net/progress.h"
#include "settings/pushed.h"
#include "state/timekeeper.h"

/* What a push does to the running agent. */
struct push_target {
    void *owner;
    /* Loads the configuration that `next` would give, and changes nothing else. */
    bool (*prepare)(void *owner, const struct pushed *next, const struct push *push,
                    const struct command *command, struct error *error);
    /* Starts the trial of what has been prepared, and returns how long it may take. */
    int64_t (*begin_trial)(void *owner);
    /* While the trial waits, `error` says for what. */
    enum progress (*trial_progress)(void *owner, struct error *error);
    /* Only while it is not on trial. */
    void (*drop_prepared)(void *owner);
    /* Ends any trial, and gives the agent what the stored record names. Returns whether it has. */
    bool (*put_record_in_force)(void *owner);
    bool (*write_signing_request)(void *owner, struct span key, struct buffer *out,
                                  struct error *error);
};

enum push_state {
    PUSH_IDLE,
    PUSH_PREPARED,
    PUSH_ON_TRIAL,
    PUSH_ENDING,
};

struct push_service {
    struct push_target target;
    const struct timekeeper *timekeeper;
    int folder;
    struct pushed pushed;  /* as it is on flash */
    bool is_behind_record; /* the agent may still use files that the record no longer names */

    enum push_state state;
    bool is_accepted;   /* the push in hand has changed the record */
    struct pushed next; /* if the trial passes */
    bool tries_password;
    int64_t trial_ms;
    int64_t trial_ends_ms; /* an uptime */

    struct built_in_result result;
    struct buffer result_text;
};

/* `folder` is the settings folder, or -1 if there is none. `pushed` is the record that is in force.
 */
void push_service_open(struct push_service *service, struct push_target target,
                       const struct timekeeper *timekeeper, int folder,
                       const struct pushed *pushed);
void push_service_close(struct push_service *service);
struct built_in_callbacks push_service_callbacks(struct push_service *service);

/* Call it in each turn, after the uplink has written. */
void push_service_step(struct push_service *service);
/* Returns the uptime by which the next step is needed. */
int64_t push_service_due_ms(const struct push_service *service);
/* Returns the id of the push that is on trial, or NULL. */
const char *push_service_trial_id(const struct push_service *service);
bool push_service_is_idle(const struct push_service *service);

/* Rolls back the push that is on trial, if there is one. */
void push_service_abandon_trial(struct push_service *service, const char *reason);
/* The broker has taken the spare password at that place, so it goes into force. */
void push_service_promote_spare(struct push_service *service, size_t place);

#endif
