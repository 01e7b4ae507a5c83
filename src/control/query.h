/* Answers the queries status, list, cancel and check. The agent does that for its socket, and a
 * command line does it for itself while the agent is down. */
#ifndef TARRY_CONTROL_QUERY_H
#define TARRY_CONTROL_QUERY_H

#include "commands/command_service.h"
#include "drop/importer.h"
#include "message/request.h"
#include "schedule/scheduler.h"
#include "settings/settings.h"
#include "uplink/uplink.h"

/* The parts that only a running agent has. */
struct running_parts {
    const struct importer *importer;
    const struct uplink *uplink;
    const struct scheduler *scheduler;
    const struct command_service *commands;
    const struct groups *groups;
    const struct settings *settings;
};

/* What answers are made from. */
struct query_sources {
    const struct config *config;
    const struct counters *counters;
    const struct timekeeper *timekeeper;
    struct spool *spool;
    struct inbox *inbox;                 /* a cancel does not need it */
    const struct running_parts *running; /* NULL while the agent is down */
    uint64_t drop_folder_count;          /* of messages, while the agent is down */
};

/* A long answer comes in parts, so that it holds up nothing. */
struct answer {
    struct buffer text;
    char bookmark[64]; /* for the next request; empty after the last part */
};

/* The lines of the answers to cancel and to check. */
#define QUERY_CANCELLED "cancelled"
#define QUERY_ON_ITS_WAY "on-its-way"
#define QUERY_CLOCK_TRUSTED "clock-trusted"
#define QUERY_SCHEDULE_FAILING "schedule-failing"

/* `answer` must be zeroed. Call buffer_free() on its text whatever the result. */
bool query_answer(const struct query_sources *sources, const struct request *request,
                  struct answer *answer, struct error *error);

#endif
