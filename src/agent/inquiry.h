/* Answers status, list, cancel and check: for the agent on its socket, and for a command line while
 * the agent is down. */
#ifndef TARRY_AGENT_INQUIRY_H
#define TARRY_AGENT_INQUIRY_H

#include "inbox/inbox.h"
#include "link/link.h"
#include "message/request.h"
#include "schedule/scheduler.h"

struct inquiry {
    const struct config *config;
    struct spool *spool;
    struct inbox *inbox;
    const struct timekeeper *timekeeper;
    const uint64_t *in_drop_folder;
    const struct link *link;           /* NULL while the agent is down */
    const struct scheduler *scheduler; /* likewise */
};

/* A long answer comes in parts, so that it holds up nothing. */
struct answer {
    struct buffer text;
    char bookmark[64]; /* for the next request; empty after the last part */
};

#define INQUIRY_CANCELLED "cancelled\n"
#define INQUIRY_ON_ITS_WAY "on-its-way\n"
#define INQUIRY_CLOCK_TRUSTED "clock-trusted\n"
#define INQUIRY_SCHEDULE_FAILING "schedule-failing\n"

/* `answer` must be zeroed. Call buffer_free() on its text whatever the result. */
bool inquiry_answer(const struct inquiry *inquiry, const struct request *request,
                    struct answer *answer, struct error *error);

#endif
