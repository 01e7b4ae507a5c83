/* The configuration, after it has been read and checked. docs/configuration.md explains each key,
 * and config/keys.c says how to add one. */
#ifndef TARRY_CONFIG_CONFIG_H
#define TARRY_CONFIG_CONFIG_H

#include "config/decimal.h"
#include "config/url.h"
#include "delay/destination.h"
#include "message/message.h"

enum {
    CONFIG_MAX_CONCURRENCY = 32,
    CONFIG_MAX_GROUPS = 31,
    CONFIG_MAX_SCHEDULES = 32,
    CONFIG_MAX_FIELDS = 64, /* of one schedule */
    CONFIG_MAX_SPARE_PASSWORDS = 3,
};

enum clock_mode {
    CLOCK_MODE_AUTO,
    CLOCK_MODE_TRUSTED,
    CLOCK_MODE_FILE,
};

struct clock_setting {
    enum clock_mode mode;
    const char *path;
};

struct url_list {
    struct url *items;
    size_t count;
};

enum when_full {
    WHEN_FULL_REJECT,
    WHEN_FULL_DROP_OLDEST,
};

/* A [command NAME] section. Lists of words end with NULL. */
struct handler {
    struct handler *next;
    const char *name;
    const char *origin; /* "file:line" of the section */
    char **exec;
    char **allow; /* NULL: anyone */
    int64_t timeout_ms;
    int64_t retries;
    int64_t retry_delay_ms;
    int64_t retry_max_delay_ms; /* 0 for none */
    int64_t retry_jitter_percent;
    const char *group;
    const char *lock;
    unsigned group_number; /* from 1. Those with a lock and no group get one for their lock */
    bool detach;
    bool once;
    bool is_built_in; /* the agent carries it out itself, so it has no `exec` */
};

/* Times of day, in seconds since midnight. Windows are pairs of a start and an end. */
struct day_times {
    int32_t *seconds;
    size_t count;
};

/* A line `field.NAME = PATH`. */
struct sensor_field {
    const char *name;
    const char *path;
};

/* A [schedule NAME] section. */
struct schedule {
    struct schedule *next;
    const char *name;
    const char *origin;
    bool is_enabled; /* config_settle() removes the others */

    int64_t every_ms; /* 0 with `at` */
    struct day_times at;
    bool is_aligned;
    int64_t offset_ms;
    unsigned days;    /* a bit for each, from Monday; 0 for all */
    const char *zone; /* a value for $TZ; NULL for UTC */

    const char *file;
    struct sensor_field *fields;
    size_t field_count;
    const char *stream;
    int64_t baud; /* 0 leaves the port's speed as it is */
    char **exec;
    const bool *success; /* for each exit code; NULL if only 0 is one */
    bool sends_status;
    int64_t timeout_ms;
    const char *lock;

    const char *command; /* the type of a command to run, in place of a reading */
    const char *body;
    int64_t catch_up_ms;

    const struct decimal *deadband; /* NULL for none */
    int64_t max_silence_ms;
    enum line_format format; /* SCHEDULE_DEFAULT_FORMAT only until config_identify() */
    int64_t batch_ms;

    const char *key;          /* config_identify() makes it NULL if there is a command */
    const char *key_template; /* the same before the id was filled in */
    const char *content_type;
    enum priority priority;
    int64_t delay_ms;
    int64_t spread_ms;
    int64_t expire_ms;
};

#define SCHEDULE_DEFAULT_FORMAT LINE_FORMAT_COUNT

/* The [broker] section. */
struct broker_settings {
    struct url_list urls;
    struct url proxy; /* its host is NULL if there is none */
    const char *server_name;
    const char *ca_file;
    const char *cert_file;
    const char *key_file;
    const char *password_file;
    /* These have been pushed, and are tried if the broker refuses the password. Any may be NULL. */
    const char *spare_password_files[CONFIG_MAX_SPARE_PASSWORDS];
    const char *user_id;
    int64_t heartbeat_ms;
    bool declare;
};

/* The keys of [publish] that say when a metered link is open. */
struct upload_settings {
    int64_t interval_ms; /* 0 for none */
    struct day_times windows;
    const char *zone;
    int64_t monthly_bytes; /* 0 for no limit */
};

enum compression {
    COMPRESSION_NONE,
    COMPRESSION_GZIP,
};

/* The [spool] section. */
struct spool_settings {
    int64_t max_size_bytes;
    int64_t max_message_bytes;
    enum when_full when_full;
    enum compression compression; /* [publish] compress, which the spool applies to its batches */
};

/* The [commands] section without its exchange, and all [command NAME] sections. */
struct command_settings {
    const char *queue;
    bool uses_cancel_queue;
    const char *cancel_queue; /* its name, or NULL if there is none */
    char **keys;
    bool shared;
    int64_t concurrency;
    int64_t inbox_bytes;
    int64_t remember_ms;              /* the id of a command that has ended */
    int64_t max_message_bytes;        /* a copy of [spool] max_message, which limits commands too */
    const char *results_key;          /* empty for no results */
    const char *results_key_template; /* the same before the id was filled in */
    struct handler *handlers;
};

/* The keys of [agent] that say who may push, and what. */
struct management_settings {
    char **users; /* NULL: nobody */
    bool covers_programs;
    int64_t trial_ms;
};

/* The [office] section. */
struct office_settings {
    int64_t history_ms; /* 0 for no history */
    int64_t history_bytes;
    const char *cache_folder; /* NULL if the user has none */
};

struct config {
    const char *path;
    const char *full_path; /* the same, from the root */
    bool lacks_included;   /* because this user may not read that file */

    const char *id; /* NULL until config_identify(), unless the file sets it */
    const char *include;
    const char *group;
    const char *state_dir;
    const char *socket;
    struct clock_setting clock;
    struct management_settings management;

    struct broker_settings broker;
    struct destination destinations[TARGET_COUNT];
    const char *default_key;
    int64_t max_rate; /* 0 for none */
    struct upload_settings upload;
    struct spool_settings spool;
    struct command_settings commands;
    struct schedule *schedules;
    struct office_settings office;

    struct allocation *allocations;
};

enum config_use {
    CONFIG_FOR_BROKER,
    CONFIG_FOR_SENDING, /* skips an included file that this user may not read */
};

/* Reads and checks a configuration file. If `path` is NULL, it looks in the usual places. Call
 * config_free() whatever the result. */
bool config_load(struct config *config, const char *path, enum config_use use, struct error *error);

/* What the configuration's files hold. */
struct config_texts {
    struct buffer main;
    struct buffer included;
};

void config_texts_free(struct config_texts *texts);

/* config_load() is config_read() and then config_settle(). In between, pushed settings and secrets
 * may be laid over what was read. config_read() fills `texts`, which must be zeroed. */
bool config_read(struct config *config, const char *path, enum config_use use,
                 struct config_texts *texts, struct error *error);
/* Takes `texts` for the contents of the file at `path`, and of the file that it includes. */
bool config_read_copy(struct config *config, const char *path, const struct config_texts *texts,
                      struct error *error);
bool config_settle(struct config *config, struct error *error);
/* Gives the defaults, with only `state_dir` taken from the file, however broken the rest of that
 * is. Call config_free() whatever the result. */
bool config_find_state_dir(struct config *config, const char *path);
/* Gives the defaults alone. */
void config_set_defaults(struct config *config);

/* Has the effect of declare = no. */
void config_forbid_declaring(struct config *config);

/* Sets the device's id to `fallback`, unless the file has set one, and fills it into every name
 * that contains "<id>". It is safe to call on a shallow copy of the structure, since it changes
 * nothing that the copy shares with the original. */
bool config_identify(struct config *config, const char *fallback, struct error *error);
/* Makes `copy` the configuration that a device with that id would have. `shared` has no id settled,
 * and must outlive the copy. Call config_free() on the copy whatever the result. */
bool config_copy_for_id(struct config *copy, const struct config *shared, const char *id,
                        struct error *error);
void config_free(struct config *config);

/* Whether any of its URLs is amqps://. */
bool broker_settings_use_tls(const struct broker_settings *settings);
/* Gives a message that has no key the default one. */
void config_default_key(const struct config *config, struct message *message);
/* Checks a message against the format's limits and this configuration's. */
bool config_admits(const struct config *config, const struct message *message, struct error *error);

/* Returns the path with the current folder before it, unless it starts at the root. */
const char *config_full_path(struct config *config, const char *path);
/* Returns `text` with each `mark`, such as "<id>", replaced by `value`. */
const char *config_replace(struct config *config, const char *text, const char *mark,
                           const char *value);

/* These return zeroed memory and formatted text, which last until config_free(). They end the
 * program if memory runs out. */
void *config_allocate(struct config *config, size_t size);
char *config_printf(struct config *config, const char *format, ...) PRINTF_LIKE(2);

#endif
