/* Answers status, list, cancel and check: for the agent on its socket, and for a command line while
 * the agent is down. */
#ifndef TARRY_CONTROL_QUERY_H
#define TARRY_CONTROL_QUERY_H

#include "inbox/inbox.h"
#include "message/request.h"
#include "schedule/scheduler.h"
#include "uplink/uplink.h"

struct inquiry {
    const struct config *config;
    struct spool *spool;
    struct inbox *inbox;
    const struct timekeeper *timekeeper;
    const uint64_t *in_drop_folder;
    const struct uplink *link;         /* NULL while the agent is down */
    const struct scheduler *scheduler; /* likewise */
};

/* A long answer comes in parts, so that it holds up nothing. */
struct answer {
    struct buffer text;
    char bookmark[64]; /* for the next request; empty after the last part */
};

#define QUERY_CANCELLED "cancelled\n"
#define QUERY_ON_ITS_WAY "on-its-way\n"
#define QUERY_CLOCK_TRUSTED "clock-trusted\n"
#define QUERY_SCHEDULE_FAILING "schedule-failing\n"

/* `answer` must be zeroed. Call buffer_free() on its text whatever the result. */
bool query_answer(const struct inquiry *inquiry, const struct request *request,
                  struct answer *answer, struct error *error);

#endif
