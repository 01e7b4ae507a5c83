#include "control/query_client.h"

#include "control/control_client.h"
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
    *(uint64_t *)context += found->is_tombstone;
    return true;
}

static bool open_state(struct query_client *client, enum state_use use, struct error *error)
{
    const struct config *config = client->config;
    struct spool *spool = &client->spool;
    struct drop_survey drop;
    uint64_t cancelled = 0;
    if (!state_dir_open(&client->state, config, use, error) ||
        !drop_survey(client->state.drop, "", &drop, error) ||
        !browse_drop_folder(client->state.drop, config, count_cancelled, &cancelled, error))
        return false;
    client->inquiry = (struct inquiry){
        config, spool, NULL, &client->timekeeper, &client->in_drop_folder, NULL, NULL};
    if (!spool_open(spool, client->state.spool, config, error))
        return false;
    spool->drop_folder_bytes = drop.finished_bytes;
    client->in_drop_folder = drop.message_count - cancelled;
    client->timekeeper = timekeeper_start(&spool->counters);
    timekeeper_update(&client->timekeeper, &config->clock);
    /* The agent will count these, so only a command that saves nothing may. */
    if (use != STATE_FOR_READING)
        return true;
    counters_add(&spool->counters, COUNT_CANCELLED, cancelled);
    client->inquiry.inbox = &client->inbox;
    return inbox_open(&client->inbox, client->state.root, &client->timekeeper, config, error);
}

bool query_client_open(struct query_client *client, const struct config *config, enum state_use use,
                       struct error *error)
{
    client->config = config;
    client->inquiry = (struct inquiry){0};
    client->state = (struct state_dir){.root = -1, .spool = -1, .drop = -1};
    client->socket = local_socket_connect(config->socket);
    if (client->socket >= 0)
        return true;
    if (errno != ENOENT && errno != ECONNREFUSED)
        return FAIL_ERRNO(error, ERROR_UNAVAILABLE, "cannot reach the agent at %s", config->socket);
    return open_state(client, use, error) || FAIL_WITHIN(error, "the agent is not running");
}

void query_client_close(struct query_client *client)
{
    if (client->inquiry.inbox)
        inbox_close(&client->inbox);
    if (client->inquiry.spool)
        spool_close(&client->spool);
    state_dir_close(&client->state);
    file_close(&client->socket);
}

static bool ask_agent(int socket, const struct request *request, struct answer *answer,
                      struct error *error)
{
    struct buffer line = {0};
    struct buffer *text = &answer->text;
    request_add_query(&line, request);
    bool alive = control_client_exchange(socket, buffer_span(&line), 1, text);
    buffer_free(&line);
    struct span rest = buffer_span(text);
    struct span head;
    int64_t size = 0;
    if (!control_client_take_answer(&rest, &head, error) ||
        !span_to_number(span_cut(&head, ' '), &size))
        alive = false;
    else
        snprintf(answer->bookmark, sizeof answer->bookmark, "%.*s", SPAN_ARGS(head));
    buffer_drop_front(text, text->size - rest.size);
    while (alive && text->size < (uint64_t)size)
        alive = control_client_exchange(socket, (struct span){0}, 1, text);
    return alive || (!error->kind && FAIL(error, ERROR_UNAVAILABLE, "the agent does not answer"));
}

/* A reader as slow as a pager is quiet for long enough to lose its place to another client. */
static void reconnect_if_closed(struct query_client *client)
{
    if (client->socket < 0 || !poller_await(client->socket, POLLIN, 0))
        return;
    int socket = local_socket_connect(client->config->socket);
    if (socket >= 0) {
        file_close(&client->socket);
        client->socket = socket;
    }
}

bool query_client_ask(struct query_client *client, struct request *request, struct buffer *text,
                      bool (*take)(struct buffer *text, struct error *error), struct error *error)
{
    struct answer last = {0};
    bool going;
    do {
        struct answer answer = {0};
        request->bookmark = span_of(*last.bookmark ? last.bookmark : NULL);
        reconnect_if_closed(client);
        going = client->socket >= 0 ? ask_agent(client->socket, request, &answer, error)
                                    : query_answer(&client->inquiry, request, &answer, error);
        if (going)
            buffer_add(text, buffer_span(&answer.text));
        buffer_free(&answer.text);
        last = answer;
        going = going && (!take || take(text, error));
    } while (going && *last.bookmark);
    request->bookmark = (struct span){0};
    return going;
}
