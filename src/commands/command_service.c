#include "commands/command_service.h"

bool command_service_open(struct command_service *desk, int folder, const struct config *config,
                          struct spool *spool, const struct timekeeper *timekeeper,
                          struct error *error)
{
    bool opened = inbox_open(&desk->inbox, folder, timekeeper, config, error);
    command_receiver_open(&desk->receiver, &desk->inbox);
    desk->results = (struct results){&desk->inbox, spool, {0}};
    runner_open(&desk->runner, &desk->inbox, &desk->receiver, &desk->results);
    return opened;
}

void command_service_close(struct command_service *desk)
{
    runner_close(&desk->runner);
    command_receiver_close(&desk->receiver);
    inbox_close(&desk->inbox);
}

void command_service_step(struct command_service *desk)
{
    inbox_follow_clock(&desk->inbox);
    runner_step(&desk->runner);
    results_step(&desk->results);
}

int64_t command_service_watch(struct command_service *desk, struct poller *poller)
{
    poller_wake_by(poller, command_receiver_settle(&desk->receiver));
    poller_wake_by(poller, inbox_maintain(&desk->inbox));
    poller_wake_by(poller, results_due_ms(&desk->results));
    return runner_watch(&desk->runner, poller);
}
