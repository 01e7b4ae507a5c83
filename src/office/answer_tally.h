/* Keeps count of the devices' answers to one command, cancel or push. It decides which answers are
 * news, when the wait is over, and whether all went well. */
#ifndef TARRY_OFFICE_ANSWER_TALLY_H
#define TARRY_OFFICE_ANSWER_TALLY_H

#include "fleet/device_list.h"
#include "office/device_answer.h"
#include "office/name_table.h"

enum tally_state {
    TALLY_AWAITED,
    TALLY_HELD, /* the device has the command, and its result is awaited */
    TALLY_SUCCEEDED,
    TALLY_FAILED,
};

struct tallied_device {
    struct span id;
    enum tally_state state;
    bool is_expected;
};

struct answer_tally {
    const struct message *message;
    bool ends_at_receipt; /* it is a hold that is not due within the wait */
    bool ends_at_first;   /* only one of the devices gets it */
    struct name_table devices;
    size_t expected_count; /* 0 if nothing tells how many answers are to come */
    size_t missing_count;  /* of those */
    bool is_over;
};

/* `list` may be NULL. If the message's key is no id and no group in it, all of it is expected. Call
 * answer_tally_free() whatever the result. */
bool answer_tally_open(struct answer_tally *tally, const struct config *config,
                       const struct message *message, int64_t wait_ms,
                       const struct device_list *list, struct error *error);
void answer_tally_free(struct answer_tally *tally);

/* `is_own` is as in office/direct_command.h. `*is_news` tells whether the answer has counted. */
bool answer_tally_take(struct answer_tally *tally, const struct device_answer *answer, bool is_own,
                       bool *is_news, struct error *error);
/* Whether the wait has run out on that device. */
bool answer_tally_is_missing(const struct answer_tally *tally, const struct tallied_device *device);
/* Fails with ERROR_ON_DEVICE if any device has, and else with ERROR_TRY_LATER if one is missing. */
bool answer_tally_verdict(const struct answer_tally *tally, struct error *error);

#endif
