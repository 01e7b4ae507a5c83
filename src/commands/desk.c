#include "commands/desk.h"

bool desk_open(struct desk *desk, int folder, const struct config *config, struct spool *spool,
               const struct timekeeper *timekeeper, struct error *error)
{
    bool opened = inbox_open(&desk->inbox, folder, timekeeper, config, error);
    reception_open(&desk->reception, &desk->inbox);
    desk->results = (struct results){&desk->inbox, spool, {0}};
    runner_open(&desk->runner, &desk->inbox, &desk->reception, &desk->results);
    return opened;
}

void desk_close(struct desk *desk)
{
    runner_close(&desk->runner);
    reception_close(&desk->reception);
    inbox_close(&desk->inbox);
}

void desk_step(struct desk *desk)
{
    inbox_follow_clock(&desk->inbox);
    runner_step(&desk->runner);
    results_step(&desk->results);
}

int64_t desk_watch(struct desk *desk, struct poller *poller)
{
    poller_wake_by(poller, reception_settle(&desk->reception));
    poller_wake_by(poller, inbox_tend(&desk->inbox));
    poller_wake_by(poller, results_due_ms(&desk->results));
    return runner_watch(&desk->runner, poller);
}
