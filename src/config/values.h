/* Reads the value of one configuration key, and checks it against that key's limits. */
#ifndef TARRY_CONFIG_VALUES_H
#define TARRY_CONFIG_VALUES_H

#include "config/config.h"

/* Each kind of value is stored in a field of the type that its comment gives. */
enum value_kind {
    VALUE_NAME,         /* const char *: up to 255 bytes of plain text */
    VALUE_NAME_OR_NONE, /* const char *: a name, but an empty one replaces the default too */
    VALUE_TEXT,         /* const char *: any bytes that fit a line */
    VALUE_PATH,         /* const char *: a relative path starts at the file's folder */
    VALUE_HOST,         /* const char *: a host name or an address */
    VALUE_ZONE,         /* const char *: a time zone */
    VALUE_FLAG,         /* bool */
    VALUE_CHOICE,       /* an enum: one of `choices` */
    VALUE_NUMBER,       /* int64_t: a whole number from `least` to `most` */
    VALUE_PERCENT,      /* int64_t: a whole number from 0 to 100, typed with a percent sign */
    VALUE_DURATION,     /* int64_t: milliseconds from `least` to `most` */
    VALUE_SIZE,         /* int64_t: bytes from `least` to `most` */
    VALUE_NAMES,        /* char **: a list of names */
    VALUE_BINDINGS,     /* char **: a list of names, in which # is a wildcard and no comment */
    VALUE_PROGRAM,      /* char **: a command line */
    VALUE_TIMES,        /* struct day_times: times of day */
    VALUE_WINDOWS,      /* struct day_times: pairs of a start and an end */
    VALUE_DAYS,         /* unsigned: a bit for each day of the week, from Monday */
    VALUE_DECIMAL,      /* const struct decimal *: a number that is not negative */
    VALUE_EXIT_CODES,   /* const bool *: for each code up to 255, whether it is listed */
    VALUE_CLOCK,        /* struct clock_setting */
    VALUE_URLS,         /* struct url_list */
    VALUE_PROXY,        /* struct url */
};

/* It holds a value of any kind. */
union value {
    struct url url;
    struct url_list urls;
    struct day_times times;
    struct clock_setting clock;
    const char *text;
    char **words;
    int64_t number;
    int choice;
    bool flag;
};

/* A word that a key accepts, and the constant that it stands for. A NULL name ends a list. */
struct choice {
    const char *name;
    int value;
    bool is_left_out; /* of this build */
};

/* What one key accepts. */
struct value_rule {
    enum value_kind kind;
    bool is_left_out; /* this build lacks the key's feature, so any value but `no` is an error */
    int64_t least;
    int64_t most;
    const struct choice *choices;
};

/* Reads `typed`, which still has its quotes and its comment, into `field`. An empty value leaves
 * the field's default. `folder` is the absolute path of the folder that the file is in. */
bool values_read(struct config *config, const char *folder, const struct value_rule *rule,
                 const char *typed, void *field, struct error *error);
/* It knows the kinds that guarded keys have. Values of any other kind count as different. */
bool values_are_equal(enum value_kind kind, const union value *left, const union value *right);

#endif
