#include "control/sender.h"

#include "control/control_client.h"
#include "control/local_server.h"
#include "drop/drop_writer.h"
#include "message/request.h"
#include "platform/file.h"
#include "platform/local_socket.h"
#include "platform/poller.h"
#include "state/timekeeper.h"

#include <errno.h>

enum {
    /* What a socket takes in one write, so that all of it shares one sync. */
    GROUP_BYTES = 192 * 1024,
    /* "ok ", the id and a line's end. */
    ANSWER_BYTES = 3 + sizeof(struct message_id),
    /* The agent answers so many in a turn, and a few more would take a sync of their own. */
    GROUP_COUNT = LOCAL_SERVER_ANSWER_BYTES_IN_A_TURN / ANSWER_BYTES,
};

struct sender sender_open(const struct config *config)
{
    return (struct sender){.config = config, .socket = -1};
}

void sender_close(struct sender *sender)
{
    file_close(&sender->socket);
    buffer_free(&sender->next.requests);
    buffer_free(&sender->offered.requests);
    buffer_free(&sender->ids);
}

bool sender_add(struct sender *sender, const struct message *message, struct error *error)
{
    struct message named = *message;
    struct message_id id;
    if (!named.id.data) {
        id = message_make_id();
        named.id = span_of(id.text);
    }
    if (!config_admits(sender->config, &named, error))
        return false;
    request_add_send(&sender->next.requests, &named);
    sender->next.count++;
    if (sender->next.requests.failed)
        return FAIL_MEMORY(error);
    return true;
}

bool sender_has_begun(const struct sender *sender)
{
    return sender->next.count || sender->offered.count || sender->accepted_count;
}

bool sender_is_full(const struct sender *sender)
{
    if (sender->socket >= 0 && sender->next.count >= GROUP_COUNT)
        return true;
    /* The drop folder takes a group whole or not at all, so it stays a small part of the cap. */
    return sender->next.requests.size >= GROUP_BYTES ||
           sender->next.requests.size >= (uint64_t)sender->config->spool.max_size_bytes / 64;
}

/* Moves the first `count` requests' ids to `ids`, and forgets the requests. */
static void mark_accepted(struct sender *sender, size_t count)
{
    struct span rest = buffer_span(&sender->offered.requests);
    struct request request;
    struct error unused;
    for (size_t i = 0; i < count && request_parse(rest, &request, &unused); i++) {
        buffer_add(&sender->ids, request.message.id);
        buffer_add_byte(&sender->ids, '\n');
        rest = span_after(rest, request.size_bytes);
    }
    buffer_drop_front(&sender->offered.requests, sender->offered.requests.size - rest.size);
    sender->offered.count -= count;
    sender->accepted_count += count;
}

bool sender_offer(struct sender *sender, struct error *error)
{
    if (!sender->next.count)
        return true;
    const struct request_group emptied = sender->offered;
    sender->offered = sender->next;
    sender->next = emptied;

    const char *path = sender->config->socket;
    /* A socket that is readable between groups has been closed. The agent has restarted, or has
     * given the place to another client. */
    if (sender->socket >= 0 && poller_await(sender->socket, POLLIN, 0))
        file_close(&sender->socket);
    if (sender->socket < 0)
        sender->socket = local_socket_connect(path);
    if (sender->socket < 0 && errno == EACCES)
        return FAIL(error, ERROR_FORBIDDEN, "only the agent's user and [agent] group may use %s",
                    path);
    if (sender->socket < 0)
        return true;
    /* A failure shows again when the rest is written. */
    ssize_t written = local_socket_send(sender->socket, buffer_span(&sender->offered.requests));
    sender->written_bytes = written > 0 ? (size_t)written : 0;
    return true;
}

/* Fails only on a refusal. What the agent has not answered is left in `offered`. */
static bool await_agent(struct sender *sender, struct error *error)
{
    struct buffer answers = {0};
    struct span unwritten =
        span_after(buffer_span(&sender->offered.requests), sender->written_bytes);
    if (!control_client_exchange(sender->socket, unwritten, sender->offered.count, &answers))
        file_close(&sender->socket);
    struct span rest = buffer_span(&answers);
    struct span id;
    size_t count = 0;
    enum answer_result result = ANSWER_OK;
    while (result == ANSWER_OK && count < sender->offered.count) {
        result = control_client_take_answer(&rest, &id, error);
        if (result == ANSWER_OK)
            count++;
    }
    mark_accepted(sender, count);
    buffer_free(&answers);
    return result != ANSWER_FAILED;
}

static bool leave_in_drop_folder(struct sender *sender, struct error *error)
{
    const struct config *config = sender->config;
    const struct drop_group group = {
        .requests = buffer_span(&sender->offered.requests),
        .count = sender->offered.count,
        .accepted = timekeeper_now_stateless(&config->clock),
    };
    struct state_dir state;
    bool left = state_dir_open(&state, config, STATE_FOR_SENDER, error);
    if (left)
        left = drop_put(&state, config, &group, NULL, error);
    state_dir_close(&state);
    if (left)
        mark_accepted(sender, sender->offered.count);
    return left;
}

bool sender_await(struct sender *sender, struct error *error)
{
    if (sender->offered.count && sender->socket >= 0 && !await_agent(sender, error))
        return false;
    if (sender->offered.count)
        return leave_in_drop_folder(sender, error);
    return true;
}

struct buffer sender_take_ids(struct sender *sender)
{
    struct buffer ids = sender->ids;
    sender->ids = (struct buffer){0};
    return ids;
}
