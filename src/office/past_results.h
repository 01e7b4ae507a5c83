/* Finds in the history what has become of commands. */
#ifndef TARRY_OFFICE_PAST_RESULTS_H
#define TARRY_OFFICE_PAST_RESULTS_H

#include "fleet/device_list.h"
#include "office/device_answer.h"
#include "office/history.h"

struct results_request {
    const struct device_list *list; /* NULL for any device */
    const char *key;                /* an id, a pattern of ids, or a group of the list; or NULL */
    const char *id;                 /* NULL for any command */
    int64_t since_ms;               /* 0 for the whole history */

    bool (*take)(void *owner, const struct device_answer *answer, int64_t time_ms,
                 struct error *error);
    void *owner;
};

/* Hands over each answer once, in the order of arrival. It leaves out a receipt such as `held` if
 * its command has ended since. */
bool past_results_find(const struct config *config, struct history *history,
                       const struct results_request *request, struct error *error);

#endif
