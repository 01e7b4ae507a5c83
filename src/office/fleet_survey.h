/* Works out from the history what each device last said of itself, and which are silent. */
#ifndef TARRY_OFFICE_FLEET_SURVEY_H
#define TARRY_OFFICE_FLEET_SURVEY_H

#include "fleet/device_list.h"
#include "office/history.h"
#include "office/last_reports.h"

/* A number that is not known is less than 0. */
struct surveyed_device {
    struct span id;
    bool is_silent;
    int64_t heard_ms; /* since 1970 */
    struct span version;
    int64_t figures[FIGURE_COUNT];
};

struct survey_request {
    const struct device_list *list; /* NULL for all that have been heard */
    struct span key;                /* an id or a group of that list; its data is NULL for all */
    int64_t since_ms;               /* 0 for the whole history */
    int64_t silent_ms;              /* 0 to go by each device's own interval */
};

struct fleet_survey {
    struct name_table devices; /* of struct surveyed_device, sorted */
    struct last_reports reports;
    int64_t time_ms;       /* since 1970 */
    int64_t since_ms;      /* as in the request */
    size_t unlisted_count; /* of the devices that have been heard, and are not in the list */
};

/* Call fleet_survey_free() whatever the result. */
bool fleet_survey_take(struct fleet_survey *survey, const struct config *config,
                       struct history *history, const struct survey_request *request,
                       struct error *error);
void fleet_survey_free(struct fleet_survey *survey);

#endif
