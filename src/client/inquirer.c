#include "client/inquirer.h"

#include "client/exchange.h"
#include "platform/file.h"
#include "platform/local_socket.h"
#include "spool/browse.h"

#include <errno.h>
#include <stdio.h>

static bool count_cancelled(void *context, const struct drop_name *name,
                            const struct segment_search *found, struct message *message,
                            struct error *error)
{
    (void)name, (void)message, (void)error;
    *(uint64_t *)context += found->is_struck;
    return true;
}

static bool open_state(struct inquirer *inquirer, enum state_use use, struct error *error)
{
    const struct config *config = inquirer->config;
    struct spool *spool = &inquirer->spool;
    struct drop_survey drop;
    uint64_t cancelled = 0;
    if (!state_dir_open(&inquirer->state, config, use, error) ||
        !drop_survey(inquirer->state.drop, "", &drop, error) ||
        !browse_drop_folder(inquirer->state.drop, config, count_cancelled, &cancelled, error))
        return false;
    inquirer->inquiry = (struct inquiry){
        config, spool, NULL, &inquirer->timekeeper, &inquirer->in_drop_folder, NULL, NULL};
    if (!spool_open(spool, inquirer->state.spool, config, error))
        return false;
    spool->drop_folder_bytes = drop.finished_bytes;
    inquirer->in_drop_folder = drop.message_count - cancelled;
    inquirer->timekeeper = timekeeper_start(&spool->ledger);
    timekeeper_update(&inquirer->timekeeper, &config->clock);
    /* The agent will count these, so only a command that saves nothing may. */
    if (use != STATE_FOR_READING)
        return true;
    ledger_count(&spool->ledger, COUNT_CANCELLED, cancelled);
    inquirer->inquiry.inbox = &inquirer->inbox;
    return inbox_open(&inquirer->inbox, inquirer->state.root, &inquirer->timekeeper, config, error);
}

bool inquirer_open(struct inquirer *inquirer, const struct config *config, enum state_use use,
                   struct error *error)
{
    inquirer->config = config;
    inquirer->inquiry = (struct inquiry){0};
    inquirer->state = (struct state_dir){.root = -1, .spool = -1, .drop = -1};
    inquirer->socket = local_socket_connect(config->socket);
    if (inquirer->socket >= 0)
        return true;
    if (errno != ENOENT && errno != ECONNREFUSED)
        return FAIL_ERRNO(error, EX_UNAVAILABLE, "cannot reach the agent at %s", config->socket);
    return open_state(inquirer, use, error) || FAIL_WITHIN(error, "the agent is not running");
}

void inquirer_close(struct inquirer *inquirer)
{
    if (inquirer->inquiry.inbox)
        inbox_close(&inquirer->inbox);
    if (inquirer->inquiry.spool)
        spool_close(&inquirer->spool);
    state_dir_close(&inquirer->state);
    file_close(&inquirer->socket);
}

static bool ask_agent(int socket, const struct request *request, struct answer *answer,
                      struct error *error)
{
    struct buffer line = {0};
    struct buffer *text = &answer->text;
    request_add_query(&line, request);
    bool alive = exchange_with_agent(socket, buffer_span(&line), 1, text);
    buffer_free(&line);
    struct span rest = buffer_span(text);
    struct span head;
    int64_t size = 0;
    if (!exchange_take_answer(&rest, &head, error) || !span_to_number(span_cut(&head, ' '), &size))
        alive = false;
    else
        snprintf(answer->bookmark, sizeof answer->bookmark, "%.*s", SPAN_ARGS(head));
    buffer_drop_front(text, text->size - rest.size);
    while (alive && text->size < (uint64_t)size)
        alive = exchange_with_agent(socket, (struct span){0}, 1, text);
    return alive || (!error->code && FAIL(error, EX_UNAVAILABLE, "the agent does not answer"));
}

/* A reader as slow as a pager is quiet for long enough to lose its place to another client. */
static void reconnect_if_closed(struct inquirer *inquirer)
{
    if (inquirer->socket < 0 || !poller_await(inquirer->socket, POLLIN, 0))
        return;
    int socket = local_socket_connect(inquirer->config->socket);
    if (socket >= 0) {
        file_close(&inquirer->socket);
        inquirer->socket = socket;
    }
}

bool inquirer_ask(struct inquirer *inquirer, struct request *request, struct buffer *text,
                  bool (*take)(struct buffer *text, struct error *error), struct error *error)
{
    struct answer last = {0};
    bool going;
    do {
        struct answer answer = {0};
        request->bookmark = span_of(*last.bookmark ? last.bookmark : NULL);
        reconnect_if_closed(inquirer);
        going = inquirer->socket >= 0 ? ask_agent(inquirer->socket, request, &answer, error)
                                      : inquiry_answer(&inquirer->inquiry, request, &answer, error);
        if (going)
            buffer_add(text, buffer_span(&answer.text));
        buffer_free(&answer.text);
        last = answer;
        going = going && (!take || take(text, error));
    } while (going && *last.bookmark);
    request->bookmark = (struct span){0};
    return going;
}
