#include "commands/command_service.h"

#include "commands/command_ingest.h"

void command_service_open(struct command_service *service, struct command_context context,
                          struct spool *spool)
{
    service->context = context;
    service->maintenance_due_ms = 0;
    command_receiver_open(&service->receiver, context);
    results_open(&service->results, context, spool);
    runner_open(&service->runner, context, &service->receiver, &service->results);
}

void command_service_close(struct command_service *service)
{
    runner_close(&service->runner);
    command_receiver_close(&service->receiver);
}

struct consumer_callbacks command_service_callbacks(struct command_service *service)
{
    return command_receiver_callbacks(&service->receiver);
}

struct consumer_callbacks command_service_cancel_callbacks(struct command_service *service)
{
    return command_receiver_cancel_callbacks(&service->receiver);
}

static bool take_occurrence(void *owner, const struct occurrence *occurrence)
{
    const struct command_service *service = owner;
    return ingest_occurrence(&service->context, occurrence) == INGEST_TAKEN &&
           inbox_commit(service->context.inbox);
}

struct occurrence_sink command_service_occurrence_sink(struct command_service *service)
{
    return (struct occurrence_sink){.take = TARRY_WITH_RECURRING ? take_occurrence : NULL,
                                    .owner = service};
}

void command_service_stop(struct command_service *service)
{
    runner_stop(&service->runner);
}

bool command_service_has_handlers_running(const struct command_service *service)
{
    return runner_is_busy(&service->runner);
}

bool command_service_is_full(const struct command_service *service)
{
    return command_receiver_is_full(&service->receiver);
}

void command_service_take_exit(struct command_service *service, pid_t process, int status)
{
    runner_take_exit(&service->runner, process, status);
}

void command_service_commit(struct command_service *service)
{
    command_receiver_commit(&service->receiver);
}

void command_service_step(struct command_service *service)
{
    inbox_follow_clock(service->context.inbox);
    runner_step(&service->runner);
    results_step(&service->results);
}

void command_service_end_turn(struct command_service *service)
{
    command_receiver_commit(&service->receiver);
    service->maintenance_due_ms = inbox_maintain(service->context.inbox);
}

void command_service_watch(const struct command_service *service, struct poller *poller)
{
    poller_wake_by(poller, command_receiver_due_ms(&service->receiver));
    poller_wake_by(poller, service->maintenance_due_ms);
    poller_wake_by(poller, results_due_ms(&service->results));
    runner_watch(&service->runner, poller);
}
