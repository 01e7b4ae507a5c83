#include "control/query_client.h"

#include "control/control_client.h"
#include "drop/drop_browse.h"
#include "platform/file.h"
#include "platform/local_socket.h"
#include "runtime/print.h"

#include <errno.h>
#include <stdio.h>

static bool open_state(struct query_client *client, enum state_use use, struct error *error)
{
    const struct config *config = client->config;
    struct state_dir *state = &client->state;
    if (!state_dir_open(state, config, use, error))
        return false;
    struct drop_counts drop;
    if (!drop_count(state->drop, &config->spool, &drop, error))
        return false;
    client->drop_folder_count = drop.waiting_count;

    counters_load(&client->counters, state->spool);
    client->timekeeper = timekeeper_start(&client->counters);
    timekeeper_update(&client->timekeeper, &config->clock);
    if (!spool_open(&client->spool, state->spool, &config->spool, &client->counters,
                    &client->timekeeper, error))
        return false;
    spool_set_drop_folder_bytes(client->spool, drop.size_bytes);
    if (use != STATE_FOR_READING)
        return true;

    /* The agent will count these when it imports them, so only a client that saves nothing may. */
    counters_add(&client->counters, COUNT_CANCELLED, drop.cancelled_count);
    if (!inbox_open(&client->inbox, state->root, &config->commands, &client->counters,
                    &client->timekeeper, error))
        return false;
    inbox_finish_loading(client->inbox);
    return true;
}

bool query_client_open(struct query_client *client, const struct config *config, enum state_use use,
                       struct error *error)
{
    *client = (struct query_client){
        .config = config,
        .socket = local_socket_connect(config->socket),
        .state = {.root = -1, .spool = -1, .drop = -1},
    };
    if (client->socket >= 0)
        return true;
    if (errno != ENOENT && errno != ECONNREFUSED)
        return FAIL_ERRNO(error, ERROR_UNAVAILABLE, "cannot reach the agent at %s", config->socket);
    if (!open_state(client, use, error))
        return FAIL_WITHIN(error, "the agent is not running");
    return true;
}

void query_client_close(struct query_client *client)
{
    inbox_close(client->inbox);
    spool_close(client->spool);
    state_dir_close(&client->state);
    file_close(&client->socket);
}

bool query_client_has_agent(const struct query_client *client)
{
    return client->socket >= 0;
}

static bool fail_as_silent(struct error *error)
{
    return FAIL(error, ERROR_UNAVAILABLE, "the agent does not answer");
}

static bool ask_agent(int socket, const struct request *request, struct answer *answer,
                      struct error *error)
{
    struct buffer line = {0};
    struct buffer *text = &answer->text;
    request_add_query(&line, request);
    control_client_exchange(socket, buffer_span(&line), 1, text);
    buffer_free(&line);

    struct span rest = buffer_span(text);
    struct span head;
    int64_t size;
    enum answer_result result = control_client_take_answer(&rest, &head, error);
    if (result == ANSWER_FAILED)
        return false;
    if (result == ANSWER_MISSING || !span_to_number(span_cut(&head, ' '), &size))
        return fail_as_silent(error);
    snprintf(answer->bookmark, sizeof answer->bookmark, "%.*s", SPAN_ARGS(head));

    buffer_drop_front(text, text->size - rest.size);
    while (text->size < (uint64_t)size)
        if (!control_client_exchange(socket, (struct span){0}, 1, text))
            return fail_as_silent(error);
    return true;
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

static bool ask_for_part(struct query_client *client, const struct request *request,
                         struct answer *answer, struct error *error)
{
    reconnect_if_closed(client);
    if (query_client_has_agent(client))
        return ask_agent(client->socket, request, answer, error);
    const struct query_sources sources = {
        .config = client->config,
        .counters = &client->counters,
        .timekeeper = &client->timekeeper,
        .spool = client->spool,
        .inbox = client->inbox,
        .drop_folder_count = client->drop_folder_count,
    };
    return query_answer(&sources, request, answer, error);
}

/* With `text` NULL it prints each part. */
static bool ask(struct query_client *client, const struct request *request, struct buffer *text,
                struct error *error)
{
    struct request next = *request;
    struct answer last = {0};
    do {
        struct answer answer = {0};
        next.bookmark = span_of(*last.bookmark ? last.bookmark : NULL);
        bool is_taken = ask_for_part(client, &next, &answer, error);
        if (is_taken && text)
            buffer_add(text, buffer_span(&answer.text));
        else if (is_taken)
            is_taken = print_and_clear(&answer.text, error);
        buffer_free(&answer.text);
        if (!is_taken)
            return false;
        last = answer;
    } while (*last.bookmark);
    return true;
}

bool query_client_ask(struct query_client *client, const struct request *request,
                      struct buffer *text, struct error *error)
{
    return ask(client, request, text, error);
}

bool query_client_print(struct query_client *client, const struct request *request,
                        struct error *error)
{
    return ask(client, request, NULL, error);
}
